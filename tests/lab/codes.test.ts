import { expect, test } from "bun:test";
import { existsSync, readFileSync } from "node:fs";
import { codeTables, MINGW } from "../../scripts/codes.ts";
import { suiteNeeding } from "../harness.ts";

const headersSuite = suiteNeeding(
  "the headers of mingw-w64 and Linux",
  existsSync(MINGW) && existsSync("/usr/include/asm-generic/errno.h"),
);

headersSuite("the code tables", () => {
  test("they are as npm run generate writes them", () => {
    const tables = codeTables();
    expect(tables).not.toBeEmpty();
    expect(tables.filter(([url, text]) => readFileSync(url, "utf8") !== text).map(([url]) => url.pathname)).toEqual([]);
  });
});

import { readFileSync } from "node:fs";
import { attempt, TraceError } from "../error.ts";
import { replaceFile, unlessMissing } from "../host/files.ts";

/** The version of journals, sessions and recordings. A change to any of them needs a new one, and a migration here. */
export const FORMAT_VERSION = 1;

/** Undefined if there is no such file. */
export function readStored<T>(path: string): T | undefined {
  const text = attempt(`read ${path}`, () => unlessMissing(() => readFileSync(path, "utf8")));
  if (text === undefined) return undefined;
  let stored: { version?: unknown } | null;
  try {
    stored = JSON.parse(text);
  } catch (cause) {
    throw new TraceError(`${path} is damaged`, { hint: "restore it from a copy, or delete it", cause });
  }
  if (stored?.version === FORMAT_VERSION) return stored as T;
  throw new TraceError(`${path} has format version ${stored?.version}, and this rtrace reads ${FORMAT_VERSION}`, {
    hint: "use the rtrace that wrote it, or a later one",
  });
}

export function writeStored(path: string, content: object, durable = false): void {
  const text = `${JSON.stringify({ ...content, version: FORMAT_VERSION }, null, 2)}\n`;
  attempt(`write ${path}`, () => replaceFile(path, text, { durable }));
}

// Builds the binary for each system into dist/, with checksums: npm run release.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build, ROOT, type Target } from "./build.ts";

/** Each file, and the npm package that has Bun's executable for it. The Linux x64 one needs no AVX. */
const RELEASES = {
  "rtrace-linux-x64": "linux-x64",
  "rtrace-linux-arm64": "linux-aarch64",
  "rtrace-macos-x64": "darwin-x64",
  "rtrace-macos-arm64": "darwin-aarch64",
  "rtrace.exe": "windows-x64",
};

export function targetFor(system: string): Target {
  const folder = join(ROOT, ".cache", `bun-${system}-${Bun.version}`);
  const executablePath = join(folder, "package/bin", system.startsWith("windows") ? "bun.exe" : "bun");
  if (!existsSync(executablePath)) {
    mkdirSync(folder, { recursive: true });
    const tarball = execFileSync("npm", ["pack", "--silent", `@oven/bun-${system}@${Bun.version}`], {
      cwd: folder,
      encoding: "utf8",
    });
    execFileSync("tar", ["-xf", tarball.trim()], { cwd: folder });
  }
  return { target: `bun-${system.replace("aarch64", "arm64")}` as Target["target"], executablePath };
}

if (import.meta.main) {
  const sums: string[] = [];
  for (const [name, system] of Object.entries(RELEASES)) {
    const path = join(ROOT, "dist", name);
    await build(path, targetFor(system));
    sums.push(`${createHash("sha256").update(readFileSync(path)).digest("hex")}  ${name}\n`);
  }
  writeFileSync(join(ROOT, "dist/SHA256SUMS"), sums.join(""));
  console.log(sums.join(""));
}

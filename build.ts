// `bun run build`. The build script in package.json is empty, and its work is done before and after it, because
// `npm install -g` fails on the git URL of a package that has one. Bun skips an empty script, and runs this file.
import { spawnSync } from "node:child_process";
import process from "node:process";

for (const task of ["prebuild", "postbuild"]) {
  const { status } = spawnSync(process.execPath, ["run", task], { stdio: "inherit" });
  if (status !== 0) process.exit(status ?? 1);
}

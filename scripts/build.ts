// Builds the single binary: npm run build. Other scripts and the tests use it for other systems and entry points.
import { join } from "node:path";
import process from "node:process";

export const ROOT = join(import.meta.dirname, "..");

export interface Target {
  target: Bun.Build.CompileTarget;
  /** Bun's own executable for that system. */
  executablePath: string;
}

export async function build(outfile: string, other?: Target, entry = "cli/main.ts"): Promise<void> {
  await Bun.build({
    entrypoints: [join(ROOT, entry), join(ROOT, "lib/source/windows_worker.ts")],
    // Side by side in the binary, so that the worker is found by its own name.
    naming: { entry: "[name].[ext]" },
    // Root runs it in any folder, so nothing there may be loaded.
    compile: { outfile, ...other, autoloadBunfig: false, autoloadDotenv: false },
    format: "esm",
    splitting: true,
    bytecode: true,
    minify: true,
  });
}

if (import.meta.main) await build(join(ROOT, "dist", process.platform === "win32" ? "rtrace.exe" : "rtrace"));

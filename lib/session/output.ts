import { statSync } from "node:fs";
import { TraceError } from "../error.ts";
import { ifPossible } from "../host/files.ts";

export function isEtl(path: string | undefined): boolean {
  return path !== undefined && /\.etl$/i.test(path);
}

export function requireNewOutput({ output, force }: { output?: string; force?: boolean }): void {
  if (output === undefined || force || ifPossible(() => statSync(output)) === undefined) return;
  throw new TraceError(`${output} exists`, { hint: "add --force to overwrite it, or choose another file" });
}

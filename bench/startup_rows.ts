// Start-up, against a compiled Bun program that prints one line and does nothing else.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { ensure, Inputs } from "./inputs.ts";
import { measureOnce, median } from "./measure.ts";
import { start } from "./processes.ts";
import type { Bench } from "./settings.ts";
import { duration, type Result, type Row, rounded } from "./table.ts";

/** A start is short and noisy, so it is repeated this much more than the rest. */
const RUNS_A_REPEAT = 10;
const SMALL_FILE_LINES = 100;

async function emptyBinary({ scratch }: Bench): Promise<string> {
  const outfile = join(scratch, "empty");
  const entrypoints = [join(import.meta.dirname, "programs/empty.ts")];
  if (!existsSync(outfile))
    await Bun.build({ entrypoints, compile: { outfile, autoloadBunfig: false, autoloadDotenv: false } });
  return outfile;
}

async function secondsToFirstLine(argv: string[]): Promise<number> {
  let first: number | undefined;
  const began = performance.now();
  const { child, done } = start(argv);
  child.stdout?.on("data", (chunk: Uint8Array) => {
    if (chunk.includes(0x0a)) first ??= performance.now();
  });
  await done;
  if (first === undefined) throw new Error(`${argv.join(" ")} printed no line`);
  return (first - began) / 1000;
}

async function againstEmpty(bench: Bench, words: string[], limit: number): Promise<Result> {
  const argv = [bench.binary, ...words];
  const empty = [await emptyBinary(bench)];
  const { memory } = await measureOnce({ argv, lines: 1 }, bench.scratch);
  const runs: [number, number][] = [];
  for (let run = 0; run < bench.repeats * RUNS_A_REPEAT; run++)
    runs.push([await secondsToFirstLine(argv), await secondsToFirstLine(empty)]);
  const [ours, theirs] = [0, 1].map((side) => median(runs.map((pair) => pair[side])));
  return {
    figure: duration(ours),
    memory,
    baselineFigure: duration(theirs),
    ratio: `${rounded(ours / theirs)}× the time`,
    checks: [{ target: `≤ ${limit}×`, holds: ours / theirs <= limit }],
  };
}

export function startupRows(bench: Bench): Row[] {
  const baseline = "an empty Bun binary";
  const small = new Inputs(bench, SMALL_FILE_LINES).log("ibacm");
  return [
    { name: "start-up, `--version`", baseline, run: () => againstEmpty(bench, ["--version"], 3) },
    {
      name: "start-up, view to its first line",
      events: small.events,
      baseline,
      inputs: [small],
      run: () => againstEmpty(bench, ["view", "--color", "always", ensure(small)], 5),
    },
  ];
}

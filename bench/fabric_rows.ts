// Following the real ibacm, at its most verbose, on the lab's simulated fabric.
import { existsSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { ROOT } from "../scripts/build.ts";
import { findProgram, Missing, needRoot, outputOf, start } from "./processes.ts";
import type { Experiments } from "./programs/fabric.ts";
import type { Bench } from "./settings.ts";
import { duration, type Result, type Row, rate, rounded } from "./table.ts";

const RIG = join(ROOT, "tests/lab/fabric/with-fabric");
const MOST_DELAY = 0.05;

type Findings<Name extends keyof Experiments> = Awaited<ReturnType<Experiments[Name]>>;

async function inFabric<Name extends keyof Experiments>(bench: Bench, experiment: Name): Promise<Findings<Name>> {
  needRoot();
  if (!existsSync(RIG)) throw new Missing("the fabric rig is not in this checkout");
  for (const name of ["ibacm", "ib_acme", "opensm", "ibsim", "cc", "unshare"]) findProgram(name);
  const env = {
    PATH: `${process.env.PATH}:/usr/sbin`,
    ACM_LEVEL: "2",
    BENCH_BUN: process.execPath,
    BENCH_ORDER: JSON.stringify({ ...bench, experiment }),
  };
  return JSON.parse(await outputOf(start([RIG, join(import.meta.dirname, "programs/fabric.sh")], { env })));
}

export function fabricRows(bench: Bench): Row[] {
  let delays: Promise<Findings<"delay">> | undefined;
  const delay = async (which: "median" | "worst"): Promise<Result> => {
    delays ??= inFabric(bench, "delay");
    const { rtrace, tail, memory } = await delays;
    return {
      figure: duration(rtrace[which]),
      memory,
      baselineFigure: duration(tail[which]),
      ratio: `${rounded(rtrace[which] / tail[which])}× the time`,
      checks: [{ target: `≤ ${duration(MOST_DELAY)}`, holds: rtrace[which] <= MOST_DELAY }],
    };
  };
  const idle = async (): Promise<Result> => {
    const { busy, seconds, memory } = await inFabric(bench, "idle");
    return {
      figure: duration(busy),
      memory,
      baselineFigure: duration(seconds),
      ratio: `${rounded((100 * busy) / seconds)}% of the time`,
      checks: [{ target: "< 1%", holds: busy / seconds < 0.01 }],
    };
  };
  const lookups = async (): Promise<Result> => {
    const { followed, alone, memory } = await inFabric(bench, "lookups");
    return {
      figure: rate(followed),
      memory,
      baselineFigure: rate(alone),
      ratio: `${rounded((100 * followed) / alone)}% of the rate`,
      checks: [{ target: "≥ 95%", holds: followed / alone >= 0.95 }],
    };
  };
  return [
    { name: "live delay from log to pipe, median", baseline: "`tail -f`", run: () => delay("median") },
    { name: "live delay from log to pipe, worst", baseline: "`tail -f`", run: () => delay("worst") },
    { name: "live CPU time of an idle session", baseline: "one core", run: idle },
    { name: "live lookups while the log is followed", baseline: "the daemon alone", run: lookups },
  ];
}

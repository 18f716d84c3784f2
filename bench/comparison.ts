// A row that sets one job's time against another's.
import { withSources } from "./inputs.ts";
import { type Job, type Timing, time } from "./jobs.ts";
import { findProgram } from "./processes.ts";
import type { Bench } from "./settings.ts";
import { type Check, duration, megabytes, type Row, rate, rounded } from "./table.ts";

/** Below this, start-up is much of the time, and no target for throughput applies. */
export const FULL_SIZE = 2_000_000;
export const TEXT_MEMORY = 150e6;

export interface Baseline {
  name: string;
  job: Job;
  /** The ratio is of speeds, so that more is better; or of times an event or a byte, so that less is. */
  ratio: "speed" | "time" | "time per byte";
  /** The least speed or the most time. */
  limit?: number;
}

export interface Subject {
  name: string;
  job: Job;
  mostMemory?: number;
  /** In events a second. */
  leastRate?: number;
}

export function timeAndRate({ seconds, events }: Pick<Timing, "seconds" | "events">): string {
  return `${duration(seconds)}, ${rate(events / seconds)}`;
}

export function rateCheck({ seconds, events }: Pick<Timing, "seconds" | "events">, least: number): Check {
  return { target: `≥ ${rate(least)}`, holds: events >= FULL_SIZE ? events / seconds >= least : undefined };
}

function ratioOf({ ratio }: Baseline, ours: Timing, theirs: Timing): number {
  const cost = ({ seconds, events, bytes }: Timing): number => seconds / (ratio === "time per byte" ? bytes : events);
  return ratio === "speed" ? cost(theirs) / cost(ours) : cost(ours) / cost(theirs);
}

function checks({ mostMemory, leastRate }: Subject, { ratio, limit }: Baseline, ours: Timing, found: number): Check[] {
  const all: Check[] = [];
  if (limit !== undefined && ours.events >= FULL_SIZE)
    all.push(
      ratio === "speed"
        ? { target: `≥ ${limit}×`, holds: found >= limit }
        : { target: `≤ ${limit}×`, holds: found <= limit },
    );
  if (leastRate !== undefined) all.push(rateCheck(ours, leastRate));
  if (mostMemory !== undefined)
    all.push({ target: `< ${megabytes(mostMemory)}`, holds: ours.memory !== undefined && ours.memory < mostMemory });
  return all;
}

export function compare(bench: Bench, subject: Subject, baselines: Baseline[]): Row[] {
  return baselines.map((baseline) => ({
    name: subject.name,
    events: subject.job.inputs.reduce((sum, { events }) => sum + events, 0),
    baseline: baseline.name,
    inputs: [...subject.job.inputs, ...baseline.job.inputs].flatMap(withSources),
    async run() {
      // A missing peer should cost no time.
      findProgram(baseline.job.words[0]);
      const ours = await time(bench, subject.job);
      const theirs = await time(bench, baseline.job);
      const found = ratioOf(baseline, ours, theirs);
      return {
        figure: timeAndRate(ours),
        memory: ours.memory,
        baselineFigure: timeAndRate(theirs),
        ratio: `${rounded(found)}× the ${baseline.ratio}`,
        checks: checks(subject, baseline, ours, found),
      };
    },
  }));
}

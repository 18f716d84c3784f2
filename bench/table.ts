// The rows of the table, and their Markdown.
import type { Input } from "./inputs.ts";

/** One condition of a row's target. `holds` is absent where it does not apply at this size. */
export interface Check {
  target: string;
  holds?: boolean;
}

export interface Result {
  figure: string;
  memory?: number;
  baselineFigure: string;
  ratio: string;
  checks: Check[];
}

export interface Row {
  name: string;
  events?: number;
  baseline: string;
  /** The files that it reads, so that each can be deleted after its last row. */
  inputs?: Input[];
  run(): Promise<Result>;
}

const COLUMNS = ["row", "events", "rtrace", "peak RSS", "against", "its figure", "ratio", "target", "holds"];

function line(cells: string[]): string {
  return `| ${cells.map((cell) => cell.replace(/\s+/g, " ").replaceAll("|", "\\|")).join(" | ")} |`;
}

export const HEADING = `${line(COLUMNS)}\n${line(COLUMNS.map(() => "---"))}`;

export function grouped(number: number): string {
  return Math.round(number).toLocaleString("en-US");
}

export function rounded(number: number): string {
  return number >= 100 ? grouped(number) : number.toPrecision(3);
}

export function duration(seconds: number): string {
  return seconds < 1 ? `${rounded(seconds * 1000)} ms` : `${rounded(seconds)} s`;
}

export function rate(perSecond: number): string {
  return perSecond >= 1e5 ? `${rounded(perSecond / 1e6)} M/s` : `${grouped(perSecond)}/s`;
}

export function megabytes(bytes: number): string {
  return `${grouped(bytes / 1e6)} MB`;
}

function verdict(checks: Check[]): string {
  const judged = checks.filter(({ holds }) => holds !== undefined);
  const missed = judged.filter(({ holds }) => !holds).map(({ target }) => target);
  if (missed.length > 0) return `**no**: ${missed.join(", ")}`;
  return judged.length > 0 ? "yes" : "";
}

export function resultLine({ name, events, baseline }: Row, result: Result): string {
  const targets = result.checks.filter(({ holds }) => holds !== undefined).map(({ target }) => target);
  return line([
    name,
    events ? grouped(events) : "",
    result.figure,
    result.memory ? megabytes(result.memory) : "",
    baseline,
    result.baselineFigure,
    result.ratio,
    targets.join(", "),
    verdict(result.checks),
  ]);
}

export function unmeasuredLine({ name, events, baseline }: Row, why: string): string {
  return line([name, events ? grouped(events) : "", "", "", baseline, "", "", "", why]);
}

// Timing one command. Every command writes into a pipe that `wc` reads, which also shows that it did the work.
import { closeSync, openSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { findProgram, outputOf, prepare, start } from "./processes.ts";

export interface Command {
  argv: string[];
  /** A file that reaches stdin through `cat`. */
  piped?: string;
  /** It must print at least this many lines. */
  lines: number;
}

export interface Measurement {
  seconds: number;
  /** Peak resident memory, in bytes. */
  memory?: number;
}

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** The high-water mark of a process that is still running. */
export function peakMemory(pid: number | undefined): number {
  return Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) * 1024;
}

/** A real pipe, as a shell makes. What `spawn` calls a pipe is a socket. */
function openPipe(folder: string): { reader: number; writer: number } {
  const path = join(folder, "pipe");
  prepare(["mkfifo", path]);
  // While both ends are held, opening either does not wait.
  const both = openSync(path, "r+");
  const ends = { reader: openSync(path, "r"), writer: openSync(path, "w") };
  closeSync(both);
  rmSync(path);
  return ends;
}

/** A pipe into `wc -l`. The caller closes `writer` once it has handed it on. */
export function lineCounter(folder: string): { writer: number; lines: Promise<number> } {
  const { reader, writer } = openPipe(folder);
  const lines = outputOf(start(["wc", "-l"], { stdin: reader })).then(Number);
  closeSync(reader);
  return { writer, lines };
}

function pipeFrom(path: string, folder: string): number {
  const { reader, writer } = openPipe(folder);
  start(["cat", path], { stdout: writer });
  closeSync(writer);
  return reader;
}

export async function measureOnce({ argv, piped, lines }: Command, folder: string): Promise<Measurement> {
  const report = join(folder, "memory");
  // A child's peak starts at its parent's size, so it has to be started by something small.
  const timed = [findProgram("time"), "--format", "%M", "--output", report, ...argv];
  const counter = lineCounter(folder);
  const stdin = piped === undefined ? undefined : pipeFrom(piped, folder);
  const began = performance.now();
  const { done } = start(timed, { stdin, stdout: counter.writer });
  for (const fd of [stdin, counter.writer]) if (fd !== undefined) closeSync(fd);
  await done.catch((error: Error) => {
    throw new Error(`${argv[0]} ${error.message}`);
  });
  const seconds = (performance.now() - began) / 1000;
  const printed = await counter.lines;
  if (!(printed >= lines)) throw new Error(`${argv[0]} printed ${printed} lines, and at least ${lines} were due`);
  return { seconds, memory: Number(readFileSync(report, "utf8")) * 1024 };
}

/** The median time and the highest peak. */
export async function measure(command: Command, folder: string, repeats: number): Promise<Measurement> {
  const runs: Measurement[] = [];
  for (let run = 0; run < repeats; run++) runs.push(await measureOnce(command, folder));
  return {
    seconds: median(runs.map(({ seconds }) => seconds)),
    memory: Math.max(...runs.map(({ memory = 0 }) => memory)),
  };
}

// The live ETW path, fed at full speed by the lab's double. Only the source can load a double, so it runs on Bun.
import { existsSync, mkdtempSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { ROOT } from "../scripts/build.ts";
import { rateCheck, timeAndRate } from "./comparison.ts";
import { viewEtl } from "./file_rows.ts";
import { ensure, IBSP_TMF, Inputs } from "./inputs.ts";
import { time } from "./jobs.ts";
import { type Measurement, median, peakMemory } from "./measure.ts";
import { findProgram, interrupt, Missing, needRoot, prepare, type Started, start, tracing } from "./processes.ts";
import type { Bench } from "./settings.ts";
import { grouped, type Row, rounded } from "./table.ts";

const LAB = join(ROOT, "tests/lab/windows");
const SDK_HEADERS = "/usr/share/mingw-w64/include";
/** Lets the host's compiler read the SDK's headers. */
const SDK_ON_LINUX =
  "-w -fshort-wchar -D__CYGWIN__ -D_WIN64 -DWIN32_LEAN_AND_MEAN -D__stdcall= -D__cdecl= -D__declspec(x)=".split(" ");
/** The double holds at most 65,536 messages, and replays them in rounds. */
const ROUND = 50_000;
const IBSP_GUID_START = "156a98a5";
const SILENCE_MS = 5000;
/** Run in a mount namespace, so that the journal is not the machine's. */
const OWN_JOURNAL = 'mkdir -p /var/lib/rtrace && mount -t tmpfs -o mode=755 none /var/lib/rtrace && exec "$@"';

function builtDouble({ scratch }: Bench): string {
  needRoot();
  const source = join(LAB, "etw_double.c");
  if (!existsSync(source) || !existsSync(SDK_HEADERS)) throw new Missing("it needs the lab and mingw-w64's headers");
  const double = join(scratch, "double.so");
  const options = ["-O2", ...SDK_ON_LINUX, "-idirafter", SDK_HEADERS, "-shared", "-fPIC"];
  if (!existsSync(double)) prepare([findProgram("gcc"), ...options, "-o", double, source]);
  return double;
}

/** Resolves when so many lines have come. Events that were dropped never come, so then it rejects. */
function linesFrom({ child }: Started, due: number): Promise<void> {
  return new Promise((resolve, reject) => {
    let lines = 0;
    const fail = (): void => reject(new Error(`only ${grouped(lines)} of ${grouped(due)} events were printed`));
    const silence = setTimeout(fail, SILENCE_MS);
    child.stdout?.on("data", (chunk: Buffer) => {
      for (let at = chunk.indexOf(0x0a); at >= 0; at = chunk.indexOf(0x0a, at + 1)) lines++;
      silence.refresh();
      if (lines >= due) resolve();
    });
  });
}

async function replay(bench: Bench, double: string, file: string, rounds: number): Promise<Required<Measurement>> {
  const home = mkdtempSync(join(bench.scratch, "etw"));
  const rtrace = [process.execPath, join(LAB, "with_double.ts"), "start", "ibsp"];
  const words = ["--level", "verbose", "--flags", "all", "--symbols", IBSP_TMF, "--color", "always"];
  const session = start([findProgram("unshare"), "--mount", "sh", "-c", OWN_JOURNAL, "sh", ...rtrace, ...words], {
    env: {
      RTRACE_HOME: home,
      ETW_DOUBLE: double,
      ETW_STATE: join(home, "etw"),
      ETW_REGISTERED: IBSP_GUID_START,
      ETW_REPLAY: file,
      ETW_ROUNDS: String(rounds),
    },
  });
  try {
    const [began] = await Promise.all([
      tracing(session).then(() => performance.now()),
      linesFrom(session, rounds * ROUND),
    ]);
    return { seconds: (performance.now() - began) / 1000, memory: peakMemory(session.child.pid) };
  } finally {
    await interrupt(session);
  }
}

/** There is no row for a size below one round. */
export function etwRows(bench: Bench, size: number): Row[] {
  const rounds = Math.floor(size / ROUND);
  if (rounds === 0) return [];
  const events = rounds * ROUND;
  const round = new Inputs(bench, ROUND).etl();
  const view = viewEtl(bench, new Inputs(bench, events));
  const run: Row["run"] = async () => {
    const double = builtDouble(bench);
    const runs: Required<Measurement>[] = [];
    while (runs.length < bench.repeats) runs.push(await replay(bench, double, ensure(round), rounds));
    const ours = { events, seconds: median(runs.map(({ seconds }) => seconds)) };
    const theirs = await time(bench, view);
    return {
      figure: timeAndRate(ours),
      memory: Math.max(...runs.map(({ memory }) => memory)),
      baselineFigure: timeAndRate(theirs),
      ratio: `${rounded(ours.seconds / theirs.seconds)}× the time`,
      checks: [rateCheck(ours, 500_000)],
    };
  };
  return [
    { name: "live ETW, from the double", events, baseline: "view of a file", inputs: [round, ...view.inputs], run },
  ];
}

import { Batch } from "../event/batch.ts";
import { FATAL, WARNING } from "../event/level.ts";
import { site } from "../event/site.ts";
import { findProcesses, isAlive, type ProcessId } from "../host/proc.ts";
import { TextFeed } from "./feed.ts";
import { GrowingFile } from "./growing_file.ts";

/** Looking at one process is cheap, and looking through all of them for a new one is not. */
const CHECK_MS = { running: 400, gone: 2000 };

interface Writer {
  provider: string;
  program: string;
  daemon: ProcessId;
  wholeWrites: boolean;
}

/** A daemon's log, with an event where the daemon ends or is replaced: it writes no last line itself. */
export class DaemonLog extends TextFeed {
  private daemon: ProcessId | undefined;
  private nextCheck = 0;
  /** Until the first read, a change of daemon is the session's own restart. */
  private watching = false;

  constructor(
    fd: number,
    path: string,
    history: boolean,
    private readonly writer: Writer,
  ) {
    super(new GrowingFile(fd, path, history ? "start" : "end"), writer);
    this.daemon = writer.daemon;
  }

  override read(): Batch | undefined {
    return super.read() ?? (performance.now() >= this.nextCheck ? this.check() : undefined);
  }

  override finish(): void {
    this.nextCheck = Number.POSITIVE_INFINITY;
    super.finish();
  }

  private check(): Batch | undefined {
    const { provider, program } = this.writer;
    const before = this.daemon;
    const { watching } = this;
    this.watching = true;
    this.daemon = before && isAlive(before) ? before : findProcesses(program)[0];
    this.nextCheck = performance.now() + (this.daemon ? CHECK_MS.running : CHECK_MS.gone);
    if (this.daemon === before || (this.daemon && !watching)) return undefined;
    const batch = new Batch();
    const row = this.daemon
      ? batch.addText(site({ level: WARNING, provider }), `${program} was started again, as pid ${this.daemon.pid}`)
      : batch.addText(site({ level: FATAL, provider }), `${program} (pid ${before?.pid}) has died or was stopped`);
    batch.setInstant(row, Date.now());
    return batch;
  }
}

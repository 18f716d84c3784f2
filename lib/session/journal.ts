// What was changed on this machine, and by whom. Each session has a file, and holds a lock for as long as it lives.
import { rmSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { attempt, cannot, type Notify, reasonOf, TraceError } from "../error.ts";
import { ifPossible, isWritable, namesIn } from "../host/files.ts";
import { journalFolder, makeJournalFolder } from "../host/folders.ts";
import { isLocked, type Release, takeLock } from "../host/lock.ts";
import { bootId, isThisBoot } from "../host/proc.ts";
import { onWindows } from "../host/runtime.ts";
import { type Change, kindOf } from "../mechanism/changes.ts";
import type { ChangeContext } from "../mechanism/mechanism.ts";
import { readStored, writeStored } from "./stored.ts";

/** Long enough for another process to restart a daemon while it repairs. */
const TURN_MS = 180_000;

interface Contents {
  session: string;
  pid: number;
  boot: string;
  owns: string[];
  /** In the order in which they were made, or about to be. */
  changes: Change[];
}

/** Each journal's path without its ending. One that was killed at once has a lock and nothing else. */
function stems(): string[] {
  const folder = journalFolder();
  const names = (ifPossible(() => namesIn(folder)) ?? []).flatMap((name) => /^\d+-\d+/.exec(name) ?? []);
  return [...new Set(names)].map((name) => join(folder, name));
}

/** Claims and repairs happen one at a time on a machine. */
async function inTurn<T>(work: () => Promise<T>): Promise<T> {
  const path = join(journalFolder(), "turn.lock");
  const release = await takeLock(path, TURN_MS).catch((error) => Promise.reject(cannot(`open ${path}`, error)));
  if (release === undefined)
    throw new TraceError("another rtrace has been holding the journal for minutes", {
      hint: "see whether one is suspended",
    });
  try {
    return await work();
  } finally {
    release();
  }
}

export class Journal {
  /** Changes that could not be undone. */
  readonly failures: Change[] = [];

  private constructor(
    private readonly stem: string,
    private readonly contents: Contents,
    private readonly release: Release,
    private readonly notify: Notify,
  ) {}

  static async open(session: string, notify: Notify): Promise<Journal> {
    attempt(`make ${journalFolder()}`, makeJournalFolder);
    const stem = join(journalFolder(), `${Date.now()}-${process.pid}`);
    const release = await takeLock(`${stem}.lock`).catch((error) =>
      Promise.reject(cannot(`write to ${journalFolder()}`, error)),
    );
    if (release === undefined)
      throw new TraceError(`cannot lock ${stem}.lock`, { hint: "its file system must support locks" });
    return new Journal(stem, { session, pid: process.pid, boot: bootId(), owns: [], changes: [] }, release, notify);
  }

  /** Sessions that ended without putting their settings back. It changes nothing. */
  static leftovers(): string[] {
    return stems()
      .filter((stem) => ifPossible(() => isLocked(`${stem}.lock`)) === false)
      .flatMap((stem) => ifPossible(() => readStored<Contents>(`${stem}.json`)) ?? [])
      .filter(({ changes }) => changes.length > 0)
      .map(({ session }) => session);
  }

  /** The living session that has a setting. */
  static ownerOf(setting: string, except?: string): { session: string; pid: number } | undefined {
    return stems()
      .filter((stem) => stem !== except && ifPossible(() => isLocked(`${stem}.lock`)))
      .map((stem) => readStored<Contents>(`${stem}.json`))
      .find((contents) => contents?.owns.includes(setting));
  }

  /**
   * Undoes what dead sessions left, and returns the names of those for which it worked. Where nobody is there to be
   * told, `keepFailures` leaves what failed for the next attempt.
   */
  static async recover(notify: Notify, keepFailures = false): Promise<{ sessions: string[]; failed: boolean }> {
    const dead = (): boolean => stems().some((stem) => !isLocked(`${stem}.lock`));
    if (!isWritable(journalFolder()) || !dead()) return { sessions: [], failed: false };
    return inTurn(() => Journal.recoverInTurn(notify, keepFailures));
  }

  private static async recoverInTurn(
    notify: Notify,
    keepFailures: boolean,
  ): Promise<{ sessions: string[]; failed: boolean }> {
    const result = { sessions: [] as string[], failed: false };
    for (const stem of stems().reverse()) {
      const release = isLocked(`${stem}.lock`) ? undefined : await takeLock(`${stem}.lock`);
      if (release === undefined) continue;
      try {
        const contents = readStored<Contents>(`${stem}.json`) ?? {
          session: "",
          pid: 0,
          boot: "",
          owns: [],
          changes: [],
        };
        const journal = new Journal(stem, contents, release, notify);
        const left = contents.changes.length > 0;
        if (left) notify(`the session "${contents.session}" left settings on; putting them back`);
        await journal.close(keepFailures);
        if (journal.failures.length > 0) result.failed = true;
        else if (left) result.sessions.push(contents.session);
      } catch (error) {
        // One journal that cannot be read must not stop the others, or all tracing.
        release();
        notify(`${reasonOf(error)}; ${(error as TraceError).hint ?? "it was left as it is"}`);
        result.failed = true;
      }
    }
    return result;
  }

  /** Makes this session the one owner of some settings, and checks that nobody owns those that it relies on. */
  claim(owns: string[], relies: string[]): Promise<void> {
    return inTurn(async () => {
      await Journal.recoverInTurn(this.notify, false);
      for (const setting of [...owns, ...relies]) requireFree(setting, this.stem);
      this.contents.owns = [...new Set([...this.contents.owns, ...owns])];
      this.save();
    });
  }

  /** Writes the change down, and only then makes it. It takes the place of `earlier`, whose undoing it covers. */
  async apply(change: Change, signal: AbortSignal | undefined, earlier?: Change): Promise<void> {
    const { changes } = this.contents;
    if (earlier) changes[changes.indexOf(earlier)] = change;
    else changes.push(change);
    try {
      this.save();
    } catch (error) {
      if (!earlier) changes.pop();
      throw error;
    }
    await kindOf(change)?.apply(change, { notify: this.notify, save: () => this.save(), signal });
  }

  /** Never throws: a failure is told with the commands to type, and the rest can go on. */
  async undo(change: Change): Promise<void> {
    const { changes, boot } = this.contents;
    if (!changes.includes(change) || this.failures.includes(change)) return;
    const kind = kindOf(change);
    // A full disk must not stand in the way of putting things back.
    const context: ChangeContext = { notify: this.notify, save: () => ifPossible(() => this.save()) };
    try {
      // On Windows a step of the clock looks like a reboot, and undoing there looks at the live state first.
      if (onWindows || isThisBoot(boot)) await kind?.undo(change, context);
      else kind?.afterReboot?.(change);
      changes.splice(changes.indexOf(change), 1);
      context.save();
    } catch (error) {
      this.failures.push(change);
      this.notify(
        [`could not put a setting back: ${reasonOf(error)}. To do it yourself:`, ...(kind?.manual(change) ?? [])].join(
          "\n  ",
        ),
      );
    }
  }

  /** Undoes whatever is left, and gives up the settings. */
  async close(keepFailures = false): Promise<void> {
    for (const change of this.contents.changes.toReversed()) await this.undo(change);
    if (!keepFailures || this.failures.length === 0) {
      const folder = journalFolder();
      // The lock goes last, and a draft that a kill left half written goes too.
      const own = namesIn(folder)
        .map((name) => join(folder, name))
        .filter((path) => path.startsWith(`${this.stem}.`));
      for (const path of own) ifPossible(() => rmSync(path));
    }
    this.release();
  }

  private save(): void {
    writeStored(`${this.stem}.json`, this.contents, true);
  }
}

export function requireFree(setting: string, except?: string): void {
  const owner = Journal.ownerOf(setting, except);
  if (owner === undefined) return;
  throw new TraceError(`${setting} belongs to the session "${owner.session}" (pid ${owner.pid})`, {
    hint: `change that session with: rtrace update ${owner.session}; or end it with: rtrace stop ${owner.session}`,
  });
}

import { cannot, type Notify, reasonOf } from "../error.ts";
import { isWritable } from "../host/files.ts";
import { journalFolder } from "../host/folders.ts";
import type { Change } from "../mechanism/changes.ts";
import type { FeedContext, Reading, Step } from "../mechanism/mechanism.ts";
import type { Feed } from "../source/feed.ts";
import type { Feeds } from "./feeds.ts";
import { startGuardian } from "./guardian.ts";
import { Journal, requireFree } from "./journal.ts";
import type { Plan } from "./plan.ts";

export interface TracerOptions extends FeedContext {
  session: string;
  /** The command that runs rtrace, for the guardian. */
  self: string[];
  signal?: AbortSignal;
}

/** Brings the machine to what a plan says, then to what another says, and in the end back to how it was. */
export class Tracer {
  private journal: Journal | undefined;
  private dismissGuardian: (() => void) | undefined;
  /** By key, in the order in which they were taken. */
  private readonly taken = new Map<string, { step: Step; change: Change | undefined }>();
  private readonly open = new Map<string, { reading: Reading; feed: Feed }>();
  private readonly notify: Notify;
  /** It changed the machine. */
  changed = false;

  constructor(
    private readonly feeds: Feeds,
    private readonly options: TracerOptions,
  ) {
    this.notify = options.notify;
  }

  /** Some setting could not be put back. */
  get failed(): boolean {
    return (this.journal?.failures.length ?? 0) > 0;
  }

  /** The costs of a plan that have not been paid already. */
  costsOf(plan: Plan): string[] {
    return plan.consents.filter(({ steps }) => steps.some((key) => !this.taken.has(key))).map(({ cost }) => cost);
  }

  /** Throws if another session has a setting that the plan needs. It changes nothing else. */
  async claim({ owns, relies, steps }: Plan): Promise<void> {
    if (owns.length > 0 || steps.length > 0) this.journal ??= await Journal.open(this.options.session, this.notify);
    if (this.journal) await this.journal.claim(owns, relies);
    else if (isWritable(journalFolder())) for (const setting of relies) requireFree(setting);
  }

  /** What is new goes on before what is no longer wanted goes off, so that what stays has no gap. */
  async follow(plan: Plan): Promise<void> {
    const openAfter = async (key: string | undefined): Promise<void> => {
      for (const reading of plan.readings)
        if (reading.after === key && !this.open.has(reading.key)) await this.openReading(reading);
    };
    await openAfter(undefined);
    for (const step of plan.steps) {
      if (this.options.signal?.aborted) return;
      await this.take(step);
      await openAfter(step.key);
    }
    for (const [key, { step }] of [...this.taken].reverse()) {
      if (!step.lasting && !plan.steps.some((wanted) => wanted.key === key)) await this.takeBack(key);
    }
  }

  /** Puts every setting back. Files are left open, since they can be read to their end at leisure. */
  async restore(): Promise<void> {
    await this.finishReadings(undefined);
    for (const key of [...this.taken.keys()].reverse()) await this.takeBack(key);
    // Whoever started the session may be gone, so what failed stays on record until a stop or a start has told of it.
    await this.journal?.close(true);
    this.dismissGuardian?.();
  }

  private async openReading(reading: Reading): Promise<void> {
    const feed = await reading.open(this.options);
    this.open.set(reading.key, { reading, feed });
    this.feeds.add(feed);
  }

  private async take(step: Step): Promise<void> {
    const earlier = this.taken.get(step.key);
    if (earlier && earlier.step.variant === step.variant) return;
    try {
      const change = step.change(earlier?.change);
      this.taken.set(step.key, { step, change });
      if (change === undefined) return;
      this.dismissGuardian ??= await startGuardian(this.options.self);
      this.changed = true;
      await this.journal?.apply(change, this.options.signal, earlier?.change);
    } catch (error) {
      if (earlier === undefined) await this.takeBack(step.key);
      if (step.optional === undefined) throw cannot(`do: ${step.commands[0] ?? step.key}`, error);
      this.notify(`the kernel refused a probe (${reasonOf(error)}), so ${step.optional} will not show`);
    }
  }

  private async takeBack(key: string): Promise<void> {
    await this.finishReadings(key);
    const change = this.taken.get(key)?.change;
    this.taken.delete(key);
    if (change) await this.journal?.undo(change);
  }

  /** No failure here may stand in the way of undoing. */
  private async finishReadings(after: string | undefined): Promise<void> {
    for (const [key, { reading, feed }] of this.open) {
      if (reading.after !== after) continue;
      this.open.delete(key);
      try {
        feed.finish?.();
        if (!feed.patient) await this.feeds.drain(feed);
      } catch (error) {
        this.notify(`could not read the last events: ${reasonOf(error)}`);
      }
    }
  }
}

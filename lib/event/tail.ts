import { Batch, type Stage } from "./batch.ts";

/** Holds back all but the last events of what was already there. Once the source is idle, everything passes. */
export class Tail implements Stage {
  private held = new Batch();
  private spare = new Batch();
  private caughtUp = false;
  private readonly nothing = new Batch();

  constructor(private readonly count: number) {}

  process(batch: Batch): Batch {
    if (this.caughtUp) return batch;
    this.held.appendAll(batch, Math.max(0, batch.length - this.count));
    if (batch.idle) return this.end();
    if (this.held.length > 2 * this.count) this.trim();
    return this.nothing;
  }

  end(): Batch {
    if (this.caughtUp) return this.nothing;
    this.caughtUp = true;
    this.trim();
    return this.held;
  }

  private trim(): void {
    const last = this.spare.clear();
    last.appendAll(this.held, Math.max(0, this.held.length - this.count));
    this.spare = this.held;
    this.held = last;
  }
}

import { Batch } from "../event/batch.ts";
import { Bytes } from "../event/bytes.ts";
import { RAW } from "../event/site.ts";
import {
  CLOCK_MASK,
  DECIMALS_MASK,
  minuteParts,
  NO_TIME,
  POWERS_OF_TEN,
  UPTIME,
  WHOLE_MINUTES,
  type Zone,
} from "../event/time.ts";

const COLON = 0x3a;
const DOT = 0x2e;

/** A time as an event holds it. */
export interface Moment {
  stamp: number;
  seconds: number;
  nanos: number;
}

/** What stands before the seconds of a time that is written out in full. */
export function fullOpening(clock: number, minute: number, zone: Zone, logZone: Zone): string {
  if (clock >= UPTIME) return clock === UPTIME ? "boot+" : "+";
  return minuteParts(clock, minute, zone, logZone).join(" ").trimStart();
}

/** One time as text, for a report. */
export function momentText({ stamp, seconds, nanos }: Moment, open: (clock: number, minute: number) => string): string {
  const batch = new Batch();
  const output = new Bytes();
  const writer = new ClockWriter(open);
  batch.setTime(batch.add(RAW, 0, 0), stamp, seconds, nanos);
  writer.advance(batch, 0);
  writer.write(output, batch, 0);
  return output.string();
}

/** Writes events' times. All but the seconds is worked out once a minute. */
export class ClockWriter {
  private clock = NO_TIME;
  private minute = 0;
  private readonly opening = new Bytes();

  /** `open` gives the text up to the minute, or for an uptime up to its seconds. */
  constructor(private readonly open: (clock: number, minute: number) => string) {}

  /** Moves to the minute of a row that has a time. */
  advance(batch: Batch, row: number): void {
    const clock = batch.stamps[row] & CLOCK_MASK;
    const second = batch.seconds[row] - this.minute;
    if (clock === this.clock && (clock >= UPTIME || (second >= 0 && second < 60))) return;
    this.clock = clock;
    this.minute = Math.floor(batch.seconds[row] / 60) * 60;
    this.opening.length = 0;
    this.opening.text(this.open(clock, this.minute));
  }

  /** Writes the time of the row last given to `advance`. */
  write(output: Bytes, batch: Batch, row: number): void {
    const decimals = batch.stamps[row] & DECIMALS_MASK;
    output.put(this.opening);
    if (this.clock >= UPTIME) output.number(batch.seconds[row]);
    else if (decimals === WHOLE_MINUTES) return;
    else {
      output.byte(COLON);
      output.digits(batch.seconds[row] - this.minute, 2);
    }
    if (decimals === 0) return;
    output.byte(DOT);
    output.digits(batch.nanos[row] / POWERS_OF_TEN[9 - decimals], decimals);
  }
}

import { DAY, isoSecond, type Zone } from "../../event/time.ts";

/** A FILETIME counts these from 1601. */
export const TICKS_PER_SECOND = 10_000_000;
export const NANOS_PER_TICK = 100;
export const FIRST_SECOND = -11_644_473_600;

export function splitFiletime(filetime: bigint): { seconds: number; nanos: number } {
  const perSecond = BigInt(TICKS_PER_SECOND);
  return { seconds: Number(filetime / perSecond) + FIRST_SECOND, nanos: Number(filetime % perSecond) * NANOS_PER_TICK };
}

/** The Gregorian calendar repeats after this many seconds. */
const FOUR_CENTURIES = 146_097 * DAY;

/** `01/01/2020-00:00:00`, as tracefmt writes a time, which can lie past the year 9999. */
export function tracefmtSecond(seconds: number, zone: Zone): string {
  const cycles = Math.max(0, Math.floor(seconds / FOUR_CENTURIES));
  const near = seconds - cycles * FOUR_CENTURIES;
  const [year, month, day, time] = isoSecond(near + zone(near)).split(/[-T]/);
  return `${month}/${day}/${Number(year) + cycles * 400}-${time}`;
}

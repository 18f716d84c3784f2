/** Buckets for each doubling, which keeps a percentile within about 2% of the truth. */
const STEPS = 16;
/** Whole numbers below this are counted exactly, since clocks that tick in whole units give many of them. */
const EXACT = 256;

export interface Spread {
  p50: number;
  p90: number;
  p99: number;
  max: number;
}

/** Percentiles of any number of values, in bounded memory. */
export class Histogram {
  count = 0;
  total = 0;
  private max = 0;
  private readonly buckets = new Map<number, number>();

  add(value: number): void {
    // Keys are whole numbers, for speed: a value itself, or below zero the number of a bucket.
    const key =
      value < EXACT && Number.isInteger(value) ? value : -(Math.round(Math.log2(value) * STEPS) + 1024 * STEPS);
    this.buckets.set(key, (this.buckets.get(key) ?? 0) + 1);
    this.count++;
    this.total += value;
    if (value > this.max) this.max = value;
  }

  spread(): Spread {
    const values = [...this.buckets]
      .map(([key, count]) => [
        key >= 0 ? key : Math.min(this.max, Number((2 ** (-key / STEPS - 1024)).toPrecision(3))),
        count,
      ])
      .sort(([a], [b]) => a - b);
    const at = (share: number): number => {
      let left = Math.ceil(this.count * share);
      return (
        values.find(([, count]) => {
          left -= count;
          return left <= 0;
        })?.[0] ?? 0
      );
    };
    return { p50: at(0.5), p90: at(0.9), p99: at(0.99), max: this.max };
  }
}

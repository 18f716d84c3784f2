import { ERROR, INFO, type Level, UNKNOWN, WARNING } from "../../event/level.ts";
import { type Site, type SiteFields, site } from "../../event/site.ts";
import type { Line } from "./line.ts";

// `error 0` reports success, and `timeout 500` and `panic=1` are settings.
const ERROR_WORDS =
  /\b(?:fail(?:ed|ure|s)?|rejected|fatal|panic(?!=)|unable to|cannot|couldn't|(?<!no )error(?![ =:]+(?:0x)?0\b))\b/i;
const WARNING_WORDS = /\b(?:warn(?:ing)?|timed out|time-?out(?![ =:]+\d)|syndrome)\b/i;
/** A quick test that most lines fail. */
const MAYBE_TROUBLE = /ail|AIL|ject|atal|ATAL|anic|nable|annot|n't|rror|RROR|arn|ARN|ime[-do]|yndr/;

export function guessLevel(message: string): Level {
  if (!MAYBE_TROUBLE.test(message)) return INFO;
  return ERROR_WORDS.test(message) ? ERROR : WARNING_WORDS.test(message) ? WARNING : INFO;
}

/** A call site whose lines do not say their level. It comes from a prefix if one stated it, and else from the words. */
export class Unlevelled {
  private readonly stated: (Site | undefined)[] = [];
  private readonly guessed: (Site | undefined)[] = [];

  /** A guess is kept from `worst` to `mildest`, and `mildest` stands for a line with no telling word. */
  constructor(
    private readonly fields: Omit<SiteFields, "level">,
    private readonly worst: Level = ERROR,
    private readonly mildest: Level = INFO,
  ) {}

  emit(line: Line, from: number): number {
    return line.emit(this.siteFor(line.level, line.rest(from)), from);
  }

  siteFor(stated: Level, message: string): Site {
    if (stated !== UNKNOWN) {
      this.stated[stated] ??= site({ ...this.fields, level: stated });
      return this.stated[stated];
    }
    const guess = guessLevel(message);
    const level = guess === INFO ? this.mildest : (Math.max(guess, this.worst) as Level);
    this.guessed[level] ??= site({ ...this.fields, level, inferred: true });
    return this.guessed[level];
  }
}

import { ERROR, FATAL, type Level, WARNING } from "../event/level.ts";

export const RESET = "\x1b[0m";
export const BOLD = "\x1b[1m";
export const DIM = "\x1b[2m";
const RED = "\x1b[31m";
const BOLD_RED = "\x1b[1;31m";
/** The palette's own yellow is unreadable on white in many themes. */
const YELLOW = "\x1b[38;5;172m";
/** Mid-tones with a contrast of 3 or more on both black and white, and none near the colours of trouble. */
const NAME_COLORS = [27, 29, 30, 31, 32, 33, 35, 36, 62, 63, 64, 67, 68, 69, 97, 98, 99, 133, 134, 135];

/** The colour of a warning or an error, and nothing for other levels. */
export function troubleColor(level: Level): string {
  return level === FATAL ? BOLD_RED : level === ERROR ? RED : level === WARNING ? YELLOW : "";
}

/** The same colour for a name in every run. */
export function nameColor(name: string): string {
  let hash = 0;
  for (let index = 0; index < name.length; index++) hash = (hash * 31 + name.charCodeAt(index)) >>> 0;
  return `\x1b[38;5;${NAME_COLORS[hash % NAME_COLORS.length]}m`;
}

export type Paint = (color: string, text: string) => string;

export function painter(enabled: boolean): Paint {
  return (color, text) => (enabled && color && text ? color + text + RESET : text);
}

import { stripVTControlCharacters } from "node:util";
import stringWidth from "string-width";

/** The columns that text takes on a terminal. Measuring anything but ASCII is slow to start. */
export function widthOf(text: string): number {
  const plain = stripVTControlCharacters(text);
  return /^[ -~µ…]*$/.test(plain) ? plain.length : stringWidth(plain);
}

/** Lines up cells, which may be coloured. Columns named in `right` hold numbers. */
export function table(rows: string[][], right: number[] = []): string[] {
  const widths: number[] = [];
  for (const row of rows)
    for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, widthOf(cell));
  return rows.map((row) =>
    row
      .map((cell, column) => {
        const gap = " ".repeat(widths[column] - widthOf(cell));
        return right.includes(column) ? gap + cell : cell + gap;
      })
      .filter((_, column) => widths[column] > 0)
      .join("  ")
      .trimEnd(),
  );
}

/** Shortens plain text in its middle, since a message's code is at its end. */
export function fit(text: string, width: number): string {
  const letters = [...text];
  for (let keep = Math.min(letters.length, width); widthOf(text) > width && keep > 1; keep--) {
    const end = Math.floor((keep - 1) * 0.45);
    const short = `${letters.slice(0, keep - 1 - end).join("")}…${letters.slice(letters.length - end).join("")}`;
    if (widthOf(short) <= width) return short;
  }
  return text;
}

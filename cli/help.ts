import { type DocEntry, formatDocPage } from "@optique/core/doc";
import { text } from "@optique/core/message";
import type { OptionName } from "@optique/core/usage";
import { type Command, HELP } from "./command.ts";
import { COMMANDS } from "./commands.ts";
import { stdout, terminalWidth, wantsColor } from "./terminal.ts";

function page(opening: string[], title: string, entries: DocEntry[], examples: string[]): void {
  const layout = {
    colors: wantsColor(1),
    termWidth: "auto" as const,
    maxWidth: Math.max(60, Math.min(terminalWidth(), 110)),
  };
  const list = formatDocPage("rtrace", { sections: [{ title, entries }] }, layout).trim();
  stdout.text(
    `${[...opening, list, ["Examples:", ...examples.map((example) => `  ${example}`)].join("\n")].join("\n\n")}\n`,
  );
}

export function showOverview(): void {
  const entries = Object.entries(COMMANDS).map(
    ([name, { summary }]): DocEntry => ({ term: { type: "command", name }, description: [text(summary)] }),
  );
  page(
    [
      "rtrace traces InfiniBand software, and leaves the machine as it found it.",
      "Usage: rtrace COMMAND [options]\n       rtrace COMMAND --help\n       rtrace --version",
    ],
    "Commands",
    entries,
    ["rtrace start ipoib --level verbose --flags send,recv --demo", "rtrace doctor", "dmesg | rtrace summary"],
  );
}

export function showHelp(name: string, { usage, description, options, examples }: Command): void {
  const entries = Object.entries({ ...options, ...HELP }).map(([long, { short, value, help }]): DocEntry => {
    const names = [...(short ? [`-${short}`] : []), `--${long}`] as OptionName[];
    return {
      term: { type: "option", names, metavar: value as `${string}${string}` | undefined } as DocEntry["term"],
      description: [text(help)],
    };
  });
  const lines = usage.map((form, index) => `${index === 0 ? "Usage:" : "      "} rtrace ${name} ${form}`.trimEnd());
  page(
    [`rtrace ${name}: ${COMMANDS[name].summary}`, lines.join("\n"), ...(description ? [description] : [])],
    "Options",
    entries,
    examples,
  );
}

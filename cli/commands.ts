import type { Command } from "./command.ts";

interface Listing {
  summary: string;
  load(): Promise<{ default: Command }>;
}

export const COMMANDS: Record<string, Listing> = {
  start: { summary: "trace, and print live until Ctrl-C", load: () => import("./start.ts") },
  create: { summary: "define a session and change nothing", load: () => import("./create.ts") },
  update: { summary: "change a session's level and flags", load: () => import("./update.ts") },
  stop: { summary: "stop, and put every setting back", load: () => import("./stop.ts") },
  status: { summary: "state, settings, events, losses, size, and why it ended", load: () => import("./status.ts") },
  follow: { summary: "watch a recording session as it runs", load: () => import("./follow.ts") },
  remove: { summary: "forget a stopped session and its recording", load: () => import("./remove.ts") },
  profile: { summary: "list, show, save or remove profiles", load: () => import("./profile.ts") },
  view: { summary: "print logs, recordings and .etl files, merged by time", load: () => import("./view.ts") },
  summary: { summary: "what went wrong, how often, when, and how slowly", load: () => import("./summary.ts") },
  explain: { summary: "what a status number means", load: () => import("./explain.ts") },
  providers: {
    summary: "the providers; or one's flags, bits, levels and mechanisms",
    load: () => import("./providers.ts"),
  },
  doctor: { summary: "what can be traced here, what cannot, and the remedy", load: () => import("./doctor.ts") },
  completions: { summary: "print a shell's completion script", load: () => import("./completions.ts") },
};

export function findCommand(name: string): Listing | undefined {
  return Object.hasOwn(COMMANDS, name) ? COMMANDS[name] : undefined;
}

import { foldHosts } from "../lib/cluster/clush.ts";
import type { Answer, Listener } from "../lib/cluster/controller.ts";
import { planLines } from "../lib/render/plan.ts";
import { say } from "./terminal.ts";

/** What hosts say within this time of each other is folded. */
const GATHER_MS = 300;

/** Texts by the hosts that gave them, with equal ones under one node set, the commonest first. */
export function foldedLines(texts: Iterable<[host: string, text: string]>): string[] {
  const byText = Map.groupBy(texts, ([, text]) => text);
  return [...byText]
    .sort(([, a], [, b]) => b.length - a.length)
    .flatMap(([text, hosts]) => {
      const set = foldHosts([...new Set(hosts.map(([host]) => host))]);
      return text.includes("\n") ? [`${set}:`, ...text.split("\n").map((line) => `  ${line}`)] : [`${set}: ${text}`];
    });
}

/** Prints what hosts have to say on stderr, as it comes. */
export class HostNotices implements Listener {
  private pending: [host: string, text: string][] = [];
  private due = 0;

  notice = (host: string, text: string): void => {
    if (this.pending.push([host, text]) === 1) this.due = performance.now() + GATHER_MS;
  };

  plan: Listener["plan"] = (host, plan) => this.notice(host, planLines(plan).join("\n"));

  done = ({ host, failure }: Answer): void => {
    if (failure) this.notice(host, `failed: ${failure.message}${failure.hint ? `; ${failure.hint}` : ""}`);
  };

  tick = (): void => {
    if (performance.now() >= this.due) this.flush();
  };

  flush(): void {
    if (this.pending.length > 0) say(...foldedLines(this.pending.splice(0)));
  }
}

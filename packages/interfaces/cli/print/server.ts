import type {
  Build,
  PeerRow,
  Pruned,
  ResultOf,
  Status,
  serverOperations,
  spaceOperations,
  ThreadRow,
} from "../../../base/protocol/index.ts";
import { orElse, type PrintContext, type PrintersFor } from "./printer.ts";

function peerLine({ thread, server, you, joined, description, online, activity }: PeerRow): string {
  const mark = online ? activity : "offline";
  return `${thread}@${server}${you ? " (you)" : ""}  joined ${joined}  ${description}${mark ? `  [${mark}]` : ""}`;
}

export const spacePrinters: PrintersFor<typeof spaceOperations> = {
  join: ({ address, description }: ResultOf<"join">): string[] => [
    `joined the shared space as ${address}: ${JSON.stringify(description)}`,
  ],
  leave: ({ left, released }: ResultOf<"leave">): string[] => [
    left
      ? `left the shared space; ${released} shared claim(s) released`
      : "you were not in the shared space",
  ],
  peers: (rows: PeerRow[]): string[] =>
    orElse(rows.map(peerLine), "nobody has joined the shared space"),
  connect: ({ server, url }: ResultOf<"connect">): string[] => [`connected to ${url} as ${server}`],
  disconnect: ({ disconnected }: ResultOf<"disconnect">): string[] => [
    disconnected ? "disconnected" : "no relay was configured",
  ],
};

function status({ server, pid, version, home, relay, http, counts }: Status): string[] {
  return [
    `server   ${server ?? "(unnamed until it connects)"}  pid ${pid}  version ${version}`,
    `home     ${home}`,
    `relay    ${relay.state}${relay.url === null ? "" : `  ${relay.url}`}${relay.why === null ? "" : `  (${relay.why})`}`,
    `http     ${http.url ?? "off"}${http.why === null ? "" : `  (${http.why})`}`,
    `threads  ${counts.threads} active, ${counts.joined} joined`,
    `claims   ${counts.claims} local, ${counts.waiters} waiting, ${counts.shared_claims} shared`,
    `messages ${counts.undelivered} undelivered, ${counts.unanswered} unanswered`,
  ];
}

function threadLine({ thread, state, activity, joined }: ThreadRow): string {
  return [thread, state, activity, joined && "joined"].filter(Boolean).join("  ");
}

function oneThread(row: ThreadRow): string[] {
  return [threadLine(row)];
}

function pruned(result: Pruned): string[] {
  const { before, dry_run, messages, claims, threads, tasks, bytes_before, bytes_after } = result;
  const megabytes = (bytes: number): string => `${(bytes / 1e6).toFixed(1)} MB`;
  const what = `${messages} message(s), ${claims} ended claim(s), ${threads} deleted thread(s) and ${tasks} closed task(s)`;
  return [
    `${dry_run ? "would delete" : "deleted"} ${what} from before ${before}`,
    `  The database has ${megabytes(bytes_after)}${dry_run ? "" : `, and had ${megabytes(bytes_before)}`}.`,
  ];
}

function settingLines(settings: Record<string, string | null>): string[] {
  return Object.entries(settings).map(([key, value]) =>
    value === null ? `${key} is not set` : `${key} = ${value}`,
  );
}

export const serverPrinters: PrintersFor<typeof serverOperations> = {
  status,
  build: ({ rev, dirty, sourceDir, loadedAt }: Build): string[] => [
    `loaded ${rev ?? "unknown"}${dirty ? " +dirty" : ""} from ${sourceDir} at ${loadedAt}`,
  ],
  "thread.add": oneThread,
  "thread.archive": oneThread,
  "thread.delete": oneThread,
  "thread.list": (rows: ThreadRow[]): string[] => orElse(rows.map(threadLine), "no threads"),
  "server.prune": pruned,
  // One setting prints as its value alone, for scripts.
  "config.get": (settings: ResultOf<"config.get">, { input }: PrintContext): string[] =>
    input.key === undefined
      ? settingLines(settings)
      : Object.values(settings).filter((value) => value !== null),
  "config.set": settingLines,
};

import { isRemote } from "../../../base/core/index.ts";
import type {
  Build,
  FleetRow,
  KeyRow,
  PeerRow,
  Pruned,
  ResultOf,
  Status,
  ThreadRow,
} from "../../../base/protocol/index.ts";
import { ageOf } from "./attention.ts";
import { type Lines, listOf, type PrintContext, type Printers, spaced } from "./printer.ts";

function abilities({ capabilities }: PeerRow | ThreadRow): string | false {
  return capabilities.length > 0 && `can: ${capabilities.join(", ")}`;
}

function serverLine({ server, online, peers, you }: FleetRow): string {
  const state = online === null ? "unknown" : online ? "online" : "offline";
  return `${server}${you ? " (this one)" : ""}  ${state}  ${peers} joined`;
}

function rolesOf({ roles }: { roles: string[] }): string | false {
  return roles.length > 0 && roles.map((role) => `role:${role}`).join(" ");
}

function peerLines(peer: PeerRow): string[] {
  const { holds, holds_count: count } = peer;
  const more = count > holds.length ? ` and ${count - holds.length} more` : "";
  return count === 0 ? [peerLine(peer)] : [peerLine(peer), `    holds ${holds.join(", ")}${more}`];
}

function joinLine(result: ResultOf<"join">): string {
  const { address, description } = result;
  if (!isRemote(address))
    return `${address} has ${rolesOf(result) || "no role"}, on this server alone`;
  const line = `joined the shared space as ${address}: ${JSON.stringify(description)}`;
  return spaced(line, rolesOf(result));
}

function peerLine(peer: PeerRow): string {
  const { address, you, joined, description, online, activity } = peer;
  const who = `${address}${you ? " (you)" : ""}`;
  const mark = online ? activity : "offline";
  const since = isRemote(address) ? `joined ${joined}` : "on this server alone";
  return spaced(who, since, rolesOf(peer), description, mark && `[${mark}]`, abilities(peer));
}

function keyLine({ id, thread, read_only, wide, created, expires }: KeyRow): string {
  const life = [`created ${created}`, expires && `expires ${expires}`];
  return spaced(id, thread ?? "(no thread)", read_only && "read-only", wide && "wide", ...life);
}

function relayLine({ state, url, why }: Status["relay"]): string {
  // A link that is down has a reason once its first try has failed.
  const word = state === "down" && why === null ? "connecting" : state;
  return `relay    ${word}${url === null ? "" : `  ${url}`}${why === null ? "" : `  (${why})`}`;
}

function tokenLine({ expires, renews, lapses }: NonNullable<Status["token"]>): string {
  if (!lapses) return `token    until ${expires}${renews ? ", and renewed while connected" : ""}`;
  const remedy = renews ? "unless the relay renews it first" : "and is not renewed";
  return `token    LAPSES at ${expires}, ${remedy}. For another: bus relay invite NAME`;
}

function attentionLine({ total, oldest }: Status["attention"], program: string): string {
  if (oldest === null) return "person   not needed";
  return `person   NEEDED for ${total}, the oldest for ${ageOf(oldest)}. See: ${program} attention`;
}

function status(of: Status, { program }: PrintContext): string[] {
  const { server, pid, version, home, relay, token, sealing, http, counts } = of;
  return [
    `server   ${server ?? "(unnamed until it connects)"}  pid ${pid}  version ${version}`,
    `home     ${home}`,
    relayLine(relay),
    ...(token ? [tokenLine(token)] : []),
    ...sealingLines(sealing),
    `http     ${http.url ?? "off"}${http.why === null ? "" : `  (${http.why})`}`,
    `threads  ${counts.threads} active, ${counts.joined} joined`,
    `claims   ${counts.claims} local, ${counts.waiters} waiting, ${counts.shared_claims} shared`,
    `messages ${counts.undelivered} undelivered, ${counts.unanswered} unanswered`,
    attentionLine(of.attention, program),
  ];
}

function connected(result: ResultOf<"connect">, { program }: PrintContext): string[] {
  const { server, url, local_repos: local, auto_join } = result;
  const pulls = `claims on pull requests${local === null ? "" : ` outside ${local}`}`;
  return [
    `connected to ${url} as ${server}`,
    local === "*"
      ? "  Shared: claims with --shared."
      : `  Shared: ${pulls}, and others with --shared.`,
    auto_join
      ? "  Agents join as they start: other machines see their program, repository and branch, and can write to them."
      : `  Other machines can write to a thread once it has run \`${program} join\`. For all agents: ${program} connect --auto-join`,
  ];
}

function sealingLines({ key, others }: Status["sealing"]): string[] {
  const changes = others
    .filter(({ changed }) => changed !== null)
    .map((other) => `         CHANGED at ${other.changed}: ${other.server} now has ${other.key}`);
  return key === null ? changes : [`key      ${key}`, ...changes];
}

function threadLine(row: ThreadRow): string {
  return spaced(row.thread, row.state, row.activity, row.joined && "joined", abilities(row));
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

const asItIs = (result: unknown): string => JSON.stringify(result);

export const serverPrinters = {
  status,
  build: ({ rev, dirty, sourceDir, loadedAt }: Build): string =>
    `loaded ${rev ?? "unknown"}${dirty ? " +dirty" : ""} from ${sourceDir} at ${loadedAt}`,
  "thread.add": threadLine,
  "thread.archive": threadLine,
  "thread.delete": threadLine,
  "thread.list": listOf(threadLine, "no threads"),
  "thread.name": ({ thread }: ResultOf<"thread.name">): string => thread,
  "server.prune": pruned,
  // One setting prints as its value alone, for scripts.
  "config.get": (settings: ResultOf<"config.get">, { input }: PrintContext): Lines =>
    input.key === undefined
      ? settingLines(settings)
      : Object.values(settings).filter((value) => value !== null),
  "config.set": settingLines,

  join: joinLine,
  leave: ({ left, released }: ResultOf<"leave">): string =>
    left
      ? `left the shared space; ${released} shared claim(s) released`
      : "you were not in the shared space",
  peers: (rows: PeerRow[], { input }: PrintContext): Lines => {
    const none = input.role ? "nobody has that role" : "nobody has joined the shared space";
    return listOf(peerLines, none)(rows);
  },
  servers: listOf(serverLine, "no servers"),
  connect: connected,
  disconnect: ({ disconnected }: ResultOf<"disconnect">): string =>
    disconnected ? "disconnected" : "no relay was configured",

  unread: ({ waiting }: ResultOf<"unread">): string => `${waiting} waiting`,
  schema: (schemas: ResultOf<"schema">): Lines => JSON.stringify(schemas, null, 2).split("\n"),
  metrics: ({ text }: ResultOf<"metrics">): Lines => text.trimEnd().split("\n"),
  "key.create": ({ key }: ResultOf<"key.create">): Lines => key ?? [],
  "key.list": listOf(keyLine, "no keys"),
  "key.revoke": (row: KeyRow): string => `revoked ${keyLine(row)}`,
  "hold.end": asItIs,
  "hook.event": asItIs,
  "hook.wait": asItIs,
  "hook.guard": asItIs,
} satisfies Partial<Printers>;

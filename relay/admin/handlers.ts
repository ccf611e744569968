import { attempt, BusError, isJob, timestamp } from "../../packages/base/core/index.ts";
import { parseJson } from "../../packages/base/protocol/index.ts";
import { ignore, type Log } from "../../packages/base/system/index.ts";
import type { Keyring, Registry } from "../auth/index.ts";
import { stopAwaiting, tokenNameOf } from "../state/index.ts";
import type { Term } from "../term/index.ts";
import { learnKeys, rotateKey } from "./keys.ts";
import {
  type AdminOp,
  type AdminRequest,
  type AdminResult,
  adminRequest,
  failureReply,
  type ServerRow,
} from "./requests.ts";
import { noteServers } from "./standby.ts";

const UNKNOWN = "the active relay does not know this request: upgrade the relay";

interface AdminContext {
  term: Term;
  registry: Registry;
  keys: Keyring;
  /** This relay's own. */
  urls: string[];
  log: Log;
}

/** The active relay's reply to one request. It never rejects. */
export async function answerAdmin(text: string, context: AdminContext): Promise<string> {
  try {
    const request = attempt(() => parseJson(adminRequest, text, "the request"));
    return JSON.stringify({ result: await handle(request, context) });
  } catch (error) {
    return failureReply(error);
  }
}

async function handle(
  request: AdminRequest | undefined,
  { term, registry, keys, urls, log }: AdminContext,
): Promise<AdminResult<AdminOp>> {
  switch (request?.op) {
    case "revoke": {
      const { server, at, release, again } = request;
      if (again && at <= term.state.server(server).revokedAt) return null;
      await term.revoke(again ? request : { ...request, at: coveringAll(term, server, at) });
      log.warn({ server, release }, "revoked");
      return null;
    }
    case "forget": {
      const { server } = request;
      const at = coveringAll(term, server, request.at);
      if (term.connected.has(server) || term.jobs.connectedUnder(server).length > 0) {
        const remedy = `Stop it first, or cut it off with: bus relay revoke ${server}`;
        throw new BusError("conflict", `${server} is connected. ${remedy}`);
      }
      await term.revoke({ server, at, release: true, forgotten: true });
      noteServers(registry, listServers(term));
      log.warn({ server }, "forgotten");
      return null;
    }
    case "resume": {
      const awaited = term.awaited();
      await term.run((txn) => stopAwaiting(txn, null));
      if (awaited.length > 0) log.warn({ awaited }, "resumed without waiting");
      return awaited;
    }
    case "servers":
      return listServers(term);
    case "standby":
      if (request.space === keys.space) term.standbys.hear(request.urls);
      await learnKeys(term, keys, new Map(request.successors));
      return { key: keys.id, successors: [...(await keys.successors())] };
    case "addresses":
      return [...urls, ...term.standbys.urls()];
    case "rotateKey":
      await rotateKey(term, keys);
      log.warn({}, "signing key replaced");
      return [...(await keys.successors())];
    case "health":
      await term.run(ignore);
      return null;
    default:
      throw new BusError("invalid", UNKNOWN);
  }
}

/** The token in use may be dated later than the operator's directory knows: another clock signed it. */
function coveringAll({ state }: Term, server: string, at: number): number {
  return Math.max(at, state.server(server).admittedAt ?? 0);
}

/** Every server that the store knows of, by name. */
export function listServers(term: Term): ServerRow[] {
  const { state } = term;
  const awaited = term.awaited();
  const rows = new Map<string, ServerRow>();
  for (const server of [...new Set([...state.servers.keys(), ...awaited])].sort()) {
    const connected = term.connected.get(server);
    const { revokedAt, admittedAt, forgotten } = state.server(server);
    rows.set(server, {
      server,
      connected_since: connected ? timestamp(connected.connectedAt) : null,
      token_expires: connected ? timestamp(connected.credential.expiresAt) : null,
      revoked: revokedAt > 0 ? timestamp(revokedAt) : null,
      admitted: admittedAt === undefined ? undefined : timestamp(admittedAt),
      threads: 0,
      claims: 0,
      backlog: state.undelivered.get(server) ?? 0,
      awaited: awaited.includes(server),
      forgotten,
      jobs: isJob(server) ? term.jobs.connectedUnder(server).length : undefined,
    });
  }
  const add = (address: string, column: "threads" | "claims", count: number): void => {
    const row = rows.get(tokenNameOf(address));
    if (row) row[column] += count;
  };
  const { holdingsByOwner } = state.claims;
  for (const address of state.peers.keys()) add(address, "threads", 1);
  for (const owner of holdingsByOwner.keys()) add(owner, "claims", holdingsByOwner.get(owner).size);
  return [...rows.values()];
}

import {
  type AdminOp,
  type AdminRequest,
  type AdminResult,
  askRelay,
  DataDir,
  type ServerRow,
  signToken,
} from "../../../../relay/index.ts";
import { BusError, DAY, parseDuration, parseServer, timestamp } from "../../../base/core/index.ts";
import type { CommandInput } from "../../cli/index.ts";
import type { CommandContext } from "../command.ts";
import { dataPath, existingDataDir } from "./input.ts";

// The commands that let servers in, list them and cut them off.

const LONGEST_TOKEN_MS = 3650 * DAY;

export async function token(
  { server: typed, data, expires = "90d" }: CommandInput<"relay.token">,
  { print }: CommandContext,
): Promise<void> {
  const server = parseServer(typed);
  const lifeMs = parseDuration("--expires", expires, LONGEST_TOKEN_MS);
  const directory = new DataDir(dataPath(data));
  // Later than every token and revocation before it, even if the clock has been set back.
  const latest = Math.max(directory.revokedAt(server), directory.lastIssuedAt(server));
  const issuedAt = Math.max(Date.now(), latest + 1);
  const expiresAt = Date.now() + lifeMs;
  directory.noteIssued(server, issuedAt);
  const signed = await signToken(directory.signingKey(), { server, issuedAt, expiresAt });
  await print({ server, token: signed, expires: timestamp(expiresAt) }, [signed]);
}

export async function revoke(
  { server: typed, data, release = false }: CommandInput<"relay.revoke">,
  { print }: CommandContext,
): Promise<void> {
  const server = parseServer(typed);
  const directory = existingDataDir(data);
  await requireKnown(server, directory);
  const revocation = { server, at: cutOffTime(server, directory), release };
  directory.noteRevoked(revocation);
  const request = { op: "revoke", ...revocation, again: false } as const;
  const applied = (await askRelay(directory.path, request)) !== undefined;
  const claims = release ? "its claims are released" : "its claims run to expiry";
  await print({ server, release, applied }, [
    `revoked ${server}${applied ? "" : ", from the relay's next start"}; ${claims}`,
  ]);
}

export async function forget(
  { server: typed, data }: CommandInput<"relay.forget">,
  { print }: CommandContext,
): Promise<void> {
  const server = parseServer(typed);
  const directory = existingDataDir(data);
  await requireKnown(server, directory);
  const at = cutOffTime(server, directory);
  await askRunning(data, { op: "forget", server, at });
  // This may be a standby's directory, which would otherwise hear of it a second later.
  directory.noteRevoked({ server, at, release: true });
  directory.forget(server);
  await print({ server }, [
    `forgot ${server}: its tokens are refused, its claims are released, and its mail has failed`,
  ]);
}

/** Covers the last token issued, even if the clock has been set back since. */
function cutOffTime(server: string, directory: DataDir): number {
  return Math.max(Date.now(), directory.lastIssuedAt(server));
}

/** A misspelt name must not pass for a revocation. Another relay may have issued the token. */
async function requireKnown(server: string, directory: DataDir): Promise<void> {
  const names = new Set(directory.tokenNames());
  if (names.has(server)) return;
  for (const row of (await askRelay(directory.path, { op: "servers" })) ?? []) {
    names.add(row.server);
  }
  if (names.has(server)) return;
  throw new BusError(
    "not_found",
    `no token was issued to ${server}. There are tokens for: ${[...names].join(", ") || "nobody"}`,
  );
}

async function askRunning<Op extends AdminOp>(
  data: string | undefined,
  request: AdminRequest & { op: Op },
): Promise<AdminResult<Op>> {
  const { path } = existingDataDir(data);
  const answer = await askRelay<Op>(path, request);
  if (answer !== undefined) return answer;
  throw new BusError("unavailable", `no relay is running on ${path}. Start it: bus relay start`);
}

export async function resume(
  { data }: CommandInput<"relay.resume">,
  { print }: CommandContext,
): Promise<void> {
  const skipped = await askRunning(data, { op: "resume" });
  await print({ skipped }, [
    skipped.length > 0
      ? `granting claims without waiting for ${skipped.join(", ")}`
      : "the relay was not waiting for anyone",
  ]);
}

export async function servers(
  { data }: CommandInput<"relay.servers">,
  { print }: CommandContext,
): Promise<void> {
  const all = await askRunning(data, { op: "servers" });
  const rows = all.filter(({ forgotten }) => !forgotten);
  await print(rows, rows.length > 0 ? rows.map(serverLine) : ["no server has connected"]);
}

function serverLine(row: ServerRow): string {
  const { server, connected_since: since, revoked, threads, claims, backlog } = row;
  const state =
    since === null
      ? `offline${revoked === null ? "" : `, tokens up to ${revoked} revoked`}`
      : `connected since ${since}, token until ${row.token_expires}`;
  const counts = `${threads} thread(s), ${claims} claim(s), backlog ${backlog}`;
  return `${server}  ${state}  ${counts}${row.awaited ? "  [shared claims wait for it]" : ""}`;
}

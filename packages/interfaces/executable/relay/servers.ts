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
import type { Invocation } from "../command.ts";
import { dataPath, existingDataDir } from "./input.ts";

// The commands that let servers in, list them and cut them off.

const LONGEST_TOKEN_MS = 3650 * DAY;

export async function token({ input, print }: Invocation<"relay.token">): Promise<void> {
  const server = parseServer(input.server);
  const lifeMs = parseDuration("--expires", input.expires ?? "90d", LONGEST_TOKEN_MS);
  const directory = new DataDir(dataPath(input.data));
  // Later than every token and revocation before it, even if the clock has been set back.
  const latest = Math.max(directory.revokedAt(server), directory.lastIssuedAt(server));
  const issuedAt = Math.max(Date.now(), latest + 1);
  const expiresAt = Date.now() + lifeMs;
  directory.noteIssued(server, issuedAt);
  const signed = await signToken(directory.signingKey(), { server, issuedAt, expiresAt });
  await print({ server, token: signed, expires: timestamp(expiresAt) }, [signed]);
}

export async function revoke({ input, print }: Invocation<"relay.revoke">): Promise<void> {
  const { release = false } = input;
  const directory = existingDataDir(input.data);
  const { server, at } = await cutOff(input.server, directory);
  directory.noteRevoked({ server, at, release });
  const request = { op: "revoke", server, at, release, again: false } as const;
  const applied = (await askRelay(directory.path, request)) !== undefined;
  const claims = release ? "its claims are released" : "its claims run to expiry";
  await print({ server, release, applied }, [
    `revoked ${server}${applied ? "" : ", from the relay's next start"}; ${claims}`,
  ]);
}

export async function forget({ input, print }: Invocation<"relay.forget">): Promise<void> {
  const directory = existingDataDir(input.data);
  const { server, at } = await cutOff(input.server, directory);
  await askRunning(directory, { op: "forget", server, at });
  // This may be a standby's directory, which would otherwise hear of it a second later.
  directory.noteRevoked({ server, at, release: true });
  directory.forget(server);
  await print({ server }, [
    `forgot ${server}: its tokens are refused, its claims are released, and its mail has failed`,
  ]);
}

/** Whose tokens to refuse, and up to when: the last one issued, even if the clock was set back. */
async function cutOff(typed: string, directory: DataDir): Promise<{ server: string; at: number }> {
  const server = parseServer(typed);
  // A misspelt name must not pass for a revocation. Another relay may have issued the token.
  const names = new Set(directory.tokenNames());
  const rows = names.has(server) ? [] : await askRelay(directory.path, { op: "servers" });
  for (const row of rows ?? []) names.add(row.server);
  const at = Math.max(Date.now(), directory.lastIssuedAt(server));
  if (names.has(server)) return { server, at };
  throw new BusError(
    "not_found",
    `no token was issued to ${server}. There are tokens for: ${[...names].join(", ") || "nobody"}`,
  );
}

async function askRunning<Op extends AdminOp>(
  { path }: DataDir,
  request: AdminRequest & { op: Op },
): Promise<AdminResult<Op>> {
  const answer = await askRelay<Op>(path, request);
  if (answer !== undefined) return answer;
  throw new BusError("unavailable", `no relay is running on ${path}. Start it: bus relay start`);
}

export async function resume({ input, print }: Invocation<"relay.resume">): Promise<void> {
  const skipped = await askRunning(existingDataDir(input.data), { op: "resume" });
  await print({ skipped }, [
    skipped.length > 0
      ? `granting claims without waiting for ${skipped.join(", ")}`
      : "the relay was not waiting for anyone",
  ]);
}

export async function servers({ input, print }: Invocation<"relay.servers">): Promise<void> {
  const all = await askRunning(existingDataDir(input.data), { op: "servers" });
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

import { askRelay, type DataDir, type ServerRow } from "../../../../relay/index.ts";
import { BusError, isJob, jobInviteOf, parseServer } from "../../../base/core/index.ts";
import type { Invocation } from "../command.ts";
import { askRunning, existingDataDir } from "./input.ts";

// The commands that list servers and cut them off.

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
  const name = parseServer(typed);
  const among = (names: Set<string>): string | undefined =>
    [name, jobInviteOf(name)].find((one) => names.has(one));
  // A misspelt name must not pass for a revocation. Another relay may have issued the token.
  const names = new Set(directory.tokenNames());
  const rows = among(names) ? [] : await askRelay(directory.path, { op: "servers" });
  for (const row of rows ?? []) names.add(row.server);
  const server = among(names);
  if (server) return { server, at: Math.max(Date.now(), directory.lastIssuedAt(server)) };
  throw new BusError(
    "not_found",
    `no token was issued to ${name}. There are tokens for: ${[...names].join(", ") || "nobody"}`,
  );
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
  const rows = all.filter(isMachine);
  await print(rows, rows.length > 0 ? rows.map(serverLine) : ["no server has connected"]);
}

/** The other rows are of forgotten names, and of invites for jobs. */
export function isMachine({ server, forgotten }: ServerRow): boolean {
  return !forgotten && !isJob(server);
}

/** A newer token or invite revokes the older ones too, and cuts nobody off. */
export function isCutOff({ revoked, admitted }: ServerRow): boolean {
  return revoked !== null && revoked >= (admitted ?? "");
}

function serverLine(row: ServerRow): string {
  const { server, connected_since: since, revoked, threads, claims, backlog } = row;
  const state =
    since === null
      ? `offline${isCutOff(row) ? `, tokens up to ${revoked} revoked` : ""}`
      : `connected since ${since}, token until ${row.token_expires}`;
  const counts = `${threads} thread(s), ${claims} claim(s), backlog ${backlog}`;
  return `${server}  ${state}  ${counts}${row.awaited ? "  [shared claims wait for it]" : ""}`;
}

import { fchmodSync, fstatSync } from "node:fs";
import { askRelay, DataDir, DirectoryKeyring } from "../../../../relay/index.ts";
import {
  attempt,
  BusError,
  DAY,
  isJob,
  jobInviteOf,
  jobStemOf,
  parseDuration,
  parseServer,
  timestamp,
} from "../../../base/core/index.ts";
import {
  type Credential,
  encodeInvite,
  grantedAt,
  INVITE_URLS,
  parseRelayUrls,
  TOKEN_LIFE_MS,
} from "../../../base/protocol/index.ts";
import { ignore } from "../../../base/system/index.ts";
import type { Invocation } from "../command.ts";
import { warn } from "../show.ts";
import { askRunning, dataPath, existingDataDir } from "./input.ts";
import { isCutOff, isMachine } from "./servers.ts";

// The commands that let servers in, and that replace the key which signs for them.

const LONGEST_MS = 3650 * DAY;

export async function invite({ input, print }: Invocation<"relay.invite">): Promise<void> {
  const { jobs, expires: life = jobs ? "90d" : "1h" } = input;
  const name = parseNewName(input.server);
  const server = jobs ? jobInviteOf(name) : name;
  const validMs = parseDuration("--expires", life, LONGEST_MS);
  const given = input.url === undefined ? undefined : parseRelayUrls(input.url, true);
  const directory = existingDataDir(input.data);
  const own = await askRunning(directory, { op: "address" });
  const all = given ?? [...own.urls, ...(await askRunning(directory, { op: "addresses" }))];
  const urls = [...new Set(all)].slice(0, INVITE_URLS);
  const keys = new DirectoryKeyring(directory);
  const expiresAt = Date.now() + validMs;
  const once = { lifeMs: TOKEN_LIFE_MS, use: "once" } as const;
  const credential = issue(directory, { server, expiresAt, ...(!jobs && once) });
  if (jobs) directory.noteJobInvite({ ...credential, key: keys.id });
  const token = await keys.sign(credential);
  const invite = encodeInvite({ urls, ca: own.isPinned ? await keys.authority() : null, token });
  const expires = timestamp(expiresAt);
  keepOutputPrivate();
  await print({ server, invite, urls, expires }, [invite]);
  const works = jobs ? "as BUS_INVITE for any number of jobs" : "once";
  await warn(`it leads to ${urls.join(", ")}, and works ${works}, until ${expires}`);
}

export async function token({ input, print }: Invocation<"relay.token">): Promise<void> {
  const server = parseNewName(input.server);
  const { expires } = input;
  const isFinal = expires !== undefined;
  const lifeMs = isFinal ? parseDuration("--expires", expires, LONGEST_MS) : TOKEN_LIFE_MS;
  const directory = new DataDir(dataPath(input.data));
  const expiresAt = Date.now() + lifeMs;
  const credential = issue(directory, { server, expiresAt, lifeMs: isFinal ? undefined : lifeMs });
  const keys = new DirectoryKeyring(directory);
  // A token needs no relay, so one that does not answer is no failure.
  const own = await askRelay(directory.path, { op: "address" }).catch(ignore);
  const pin = own?.isPinned ? await keys.authority() : undefined;
  const token = await keys.sign({ ...credential, pin });
  keepOutputPrivate();
  await print({ server, token, expires: timestamp(expiresAt) }, [token]);
}

function parseNewName(typed: string): string {
  if (!isJob(parseServer(typed))) return typed;
  throw new BusError("invalid", `a name has no dot. For jobs: bus relay invite NAME --jobs`);
}

/** Later than every token and revocation before it, even if the clock has been set back. */
function issue(directory: DataDir, terms: Omit<Credential, "issuedAt">): Credential {
  const { server } = terms;
  // `relay revoke NAME` must have one meaning.
  const namesake = isJob(server) ? jobStemOf(server) : jobInviteOf(server);
  if (directory.tokenNames().includes(namesake)) {
    const whose = isJob(server) ? "a machine's" : "for jobs";
    throw new BusError("conflict", `the name ${jobStemOf(server)} is ${whose}. Choose another`);
  }
  const latest = Math.max(directory.revokedAt(server), directory.lastIssuedAt(server));
  const credential = { ...terms, issuedAt: Math.max(Date.now(), latest + 1) };
  directory.noteIssued(server, grantedAt(credential));
  return credential;
}

/** A shell makes the file of `> FILE` readable by all. */
function keepOutputPrivate(): void {
  const output = fstatSync(1);
  if (output.isFile() && output.uid === process.getuid?.()) attempt(() => fchmodSync(1, 0o600));
}

export async function rotateKey({ input, print }: Invocation<"relay.rotate-key">): Promise<void> {
  const directory = existingDataDir(input.data);
  const successors = await askRunning(directory, { op: "rotateKey" });
  // This may be a standby's directory, which would otherwise hear of it a second later.
  await new DirectoryKeyring(directory).follow(new Map(successors));
  const all = await askRunning(directory, { op: "servers" });
  const rows = all.filter((row) => isMachine(row) && !isCutOff(row));
  const names = (online: boolean): string[] =>
    rows.filter((row) => (row.connected_since !== null) === online).map(({ server }) => server);
  const [connected, offline] = [names(true), names(false)];
  await print({ connected, offline }, [
    "replaced the signing key. Invites for jobs are void, and so are other invites and token files that were never used",
    `  Connected, and moving to it now: ${connected.join(", ") || "nobody"}`,
    `  Offline, and moving to it when they return: ${offline.join(", ") || "nobody"}`,
    "  Revoke any that you do not know. Then take a new backup: bus relay backup FILE",
  ]);
}

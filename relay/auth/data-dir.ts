import { createPrivateKey, generateKeyPairSync, type KeyObject } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { attempt, BusError, isJob, SERVER_PATTERN } from "../../packages/base/core/index.ts";
import { parseJson, serverName } from "../../packages/base/protocol/index.ts";
import { type Lock, tryLock } from "../../packages/base/sqlite/index.ts";
import { writeDurably } from "../../packages/base/system/index.ts";
import type { Revocation } from "../state/index.ts";

/** The operator writes to the first, and the relay to the second when a server rotates its token. */
const REVOKING = ["revoked", "retired"];

const PEM_BLOCK = /-----BEGIN .*?-----END [A-Z ]*-----/gs;

const revocation = z.object({ at: z.number(), release: z.boolean() });

/** Kept only to be listed. `key` is the id of the key that signed it. */
const jobInvite = z.object({
  server: serverName,
  issuedAt: z.number(),
  expiresAt: z.number(),
  key: z.string(),
});
type JobInvite = z.infer<typeof jobInvite>;

/** All that the directory holds besides NATS's files, as a backup carries it. */
export const directoryCopy = z.object({
  signingKey: z.string(),
  servers: z.array(serverName),
  issued: z.array(z.object({ server: serverName, at: z.number() })),
  revocations: z.array(revocation.extend({ server: serverName })),
  jobInvites: z.array(jobInvite).default([]),
});
type DirectoryCopy = z.infer<typeof directoryCopy>;

/** The key in use, and then those that it has replaced, the newest first. */
export type SigningKeys = [KeyObject, ...KeyObject[]];

/** What a running relay keeps outside the store, so that it survives the store's loss. */
export type Registry = Pick<
  DataDir,
  "path" | "knownServers" | "meet" | "drop" | "forget" | "revocations" | "noteRetired"
>;

/**
 * A relay's own files. Each server has a file of its own in each folder,
 * so an operator's command and a running relay never write the same one.
 */
export class DataDir {
  /** Creates the directory and its signing key if they are missing. */
  constructor(readonly path: string) {
    const owner = statSync(keyFile(path), { throwIfNoEntry: false })?.uid ?? 0;
    if (process.getuid?.() === 0 && owner !== 0) {
      throw new BusError(
        "forbidden",
        `${path} is another user's, whose relay could not read what root writes there. Run this with: sudo -u '#${owner}'`,
      );
    }
    for (const folder of ["issued", "servers", "forgotten", "job-invites", ...REVOKING]) {
      mkdirSync(join(path, folder), { recursive: true, mode: 0o700 });
    }
    if (DataDir.exists(path)) return;
    writeDurably(keyFile(path), pemOf(generateKeyPairSync("ed25519").privateKey), "keep");
  }

  static exists(path: string): boolean {
    return existsSync(keyFile(path));
  }

  signingKeys(): SigningKeys {
    return parseKeys(readFileSync(keyFile(this.path), "utf8"));
  }

  /** All in one file, so that a standby or a backup gets all of them or none. */
  storeSigningKeys(keys: SigningKeys): void {
    writeDurably(keyFile(this.path), keys.map(pemOf).join(""));
  }

  /** The servers that have ever connected, and the invites whose jobs may have claims now. */
  knownServers(): string[] {
    return this.names("servers");
  }

  meet(server: string): void {
    const file = join(this.path, "servers", server);
    if (existsSync(file)) return;
    rmSync(join(this.path, "forgotten", server), { force: true });
    writeDurably(file, "");
  }

  /** Undoes `meet`. If a crash brings the file back, a new store only waits a little. */
  drop(invite: string): void {
    rmSync(join(this.path, "servers", invite), { force: true });
  }

  /** No new store waits for `server` until it is met again, whatever an older backup says. */
  forget(server: string): void {
    const note = join(this.path, "forgotten", server);
    if (existsSync(note)) return;
    for (const folder of ["servers", "issued"])
      rmSync(join(this.path, folder, server), { force: true });
    writeDurably(note, "");
  }

  noteIssued(server: string, at: number): void {
    if (at > this.lastIssuedAt(server)) writeDurably(join(this.path, "issued", server), String(at));
  }

  lastIssuedAt(server: string): number {
    const file = join(this.path, "issued", server);
    return existsSync(file) ? parseJson(z.number(), readFileSync(file, "utf8"), file) : 0;
  }

  noteJobInvite(invite: JobInvite): void {
    const file = join(this.path, "job-invites", `${invite.server}-${invite.issuedAt}.json`);
    writeDurably(file, JSON.stringify(invite));
  }

  /** Oldest first. */
  jobInvites(): JobInvite[] {
    const folder = join(this.path, "job-invites");
    return readdirSync(folder)
      .filter((name) => name.endsWith(".json"))
      .map((name) => parseJson(jobInvite, readFileSync(join(folder, name), "utf8"), name))
      .sort((a, b) => a.issuedAt - b.issuedAt);
  }

  /** Every name that a token may exist for. */
  tokenNames(): string[] {
    return [...new Set([...this.names("issued"), ...this.knownServers()])];
  }

  revocations(): Revocation[] {
    const forgotten = new Set(this.names("forgotten"));
    return REVOKING.flatMap((folder) =>
      this.names(folder).map((server) => {
        const file = join(this.path, folder, server);
        const { at, release } = parseJson(revocation, readFileSync(file, "utf8"), file);
        if (forgotten.has(server)) return { server, at, release: true, forgotten: true };
        return { server, at, release, retired: folder === "retired" };
      }),
    );
  }

  /** The store refuses the tokens issued up to `at`, but the server may have a newer one. */
  noteRetired(server: string, at: number): void {
    writeDurably(join(this.path, "retired", server), JSON.stringify({ at, release: false }));
  }

  noteRevoked({ server, at, release }: Revocation): void {
    writeDurably(join(this.path, "revoked", server), JSON.stringify({ at, release }));
  }

  copy(): DirectoryCopy {
    return {
      signingKey: readFileSync(keyFile(this.path), "utf8"),
      // Which jobs are running now says nothing of the time of a restore.
      servers: this.knownServers().filter((server) => !isJob(server)),
      issued: this.names("issued").map((server) => ({ server, at: this.lastIssuedAt(server) })),
      revocations: this.revocations(),
      jobInvites: this.jobInvites(),
    };
  }

  /** Adds a backup's copy. What the directory has learnt since the backup stays. */
  adopt({ signingKey, servers, issued, revocations, jobInvites }: DirectoryCopy): void {
    const [ours, theirs] = [attempt(() => this.signingKeys()), parseKeys(signingKey)];
    const hasKey = ours?.some((key) => key.equals(theirs[0]));
    const isBehind = ours && theirs.some((key) => key.equals(ours[0]));
    if (hasKey === false && !isBehind && this.tokenNames().length > 0) {
      throw new BusError(
        "conflict",
        `${this.path} has issued tokens with another signing key than the backup's, so it is another relay's. Restore into an empty directory`,
      );
    }
    // Only the lost directory knew which tokens were first used after the backup.
    const mayHaveConnected = hasKey ? [] : issued.map(({ server }) => server);
    if (!hasKey) writeDurably(keyFile(this.path), signingKey);
    const forgotten = new Set(this.names("forgotten"));
    for (const server of [...servers, ...mayHaveConnected]) {
      if (!forgotten.has(server)) this.meet(server);
    }
    for (const invite of jobInvites) this.noteJobInvite(invite);
    for (const { server, at } of issued) this.noteIssued(server, at);
    for (const { server, at } of revocations) {
      if (at > this.revokedAt(server)) this.noteRetired(server, at);
    }
  }

  /** Tokens issued to `server` up to this time are refused. */
  revokedAt(server: string): number {
    const own = this.revocations().filter((revocation) => revocation.server === server);
    return Math.max(0, ...own.map(({ at }) => at));
  }

  /** Takes the right to run a relay here, or to change what one would run on. */
  lock(remedy: string): Lock {
    const lock = tryLock(join(this.path, "relay.lock"));
    if (lock) return lock;
    throw new BusError("conflict", `a relay is already running on ${this.path}. ${remedy}`);
  }

  private names(folder: string): string[] {
    return readdirSync(join(this.path, folder)).filter((name) => SERVER_PATTERN.test(name));
  }
}

function parseKeys(text: string): SigningKeys {
  const former = text.match(PEM_BLOCK)?.slice(1) ?? [];
  return [createPrivateKey(text), ...former.map((pem) => createPrivateKey(pem))];
}

function pemOf(key: KeyObject): string {
  return key.export({ type: "pkcs8", format: "pem" }).toString();
}

function keyFile(path: string): string {
  return join(path, "signing-key.pem");
}

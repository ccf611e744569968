import { createPrivateKey, generateKeyPairSync, type KeyObject } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { SERVER_PATTERN } from "../packages/core/names.ts";
import { parseJson } from "../packages/protocol/parse.ts";
import { writeDurably } from "../packages/system/files.ts";
import type { Registry, Revocation } from "./backend.ts";

const revocation = z.object({ at: z.number(), release: z.boolean() });

/**
 * A relay's own files. Each server has a file of its own in `issued/`, `servers/` and `revoked/`,
 * so an operator's command and a running relay never write the same one.
 */
export class DataDir implements Registry {
  readonly path: string;

  /** Creates the directory and its signing key if they are missing. */
  constructor(path: string) {
    this.path = path;
    for (const folder of ["issued", "servers", "revoked"]) {
      mkdirSync(join(path, folder), { recursive: true, mode: 0o700 });
    }
    if (DataDir.exists(path)) return;
    const { privateKey } = generateKeyPairSync("ed25519");
    writeDurably(
      keyFile(path),
      privateKey.export({ type: "pkcs8", format: "pem" }).toString(),
      "keep",
    );
  }

  static exists(path: string): boolean {
    return existsSync(keyFile(path));
  }

  signingKey(): KeyObject {
    return createPrivateKey(readFileSync(keyFile(this.path)));
  }

  /** The servers that have ever connected. */
  knownServers(): string[] {
    return this.names("servers");
  }

  meet(server: string): void {
    const file = join(this.path, "servers", server);
    if (!existsSync(file)) writeDurably(file, "");
  }

  noteIssued(server: string, at: number): void {
    writeDurably(
      join(this.path, "issued", server),
      String(Math.max(at, this.lastIssuedAt(server))),
    );
  }

  lastIssuedAt(server: string): number {
    const file = join(this.path, "issued", server);
    return existsSync(file) ? parseJson(z.number(), readFileSync(file, "utf8"), file) : 0;
  }

  /** Every name that a token may exist for. */
  tokenNames(): string[] {
    return [...new Set([...this.names("issued"), ...this.knownServers()])];
  }

  revocations(): Revocation[] {
    return this.names("revoked").map((server) => {
      const file = join(this.path, "revoked", server);
      return { server, ...parseJson(revocation, readFileSync(file, "utf8"), file) };
    });
  }

  noteRevoked({ server, at, release }: Revocation): void {
    writeDurably(join(this.path, "revoked", server), JSON.stringify({ at, release }));
  }

  private names(folder: string): string[] {
    return readdirSync(join(this.path, folder)).filter((name) => SERVER_PATTERN.test(name));
  }
}

function keyFile(path: string): string {
  return join(path, "signing-key.pem");
}

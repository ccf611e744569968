import {
  createPrivateKey,
  createPublicKey,
  generateKeyPairSync,
  hash,
  hkdfSync,
  type KeyObject,
} from "node:crypto";
import { CompactEncrypt, compactDecrypt } from "jose";
import type { Credential } from "../../packages/base/protocol/index.ts";
import { Emitter } from "../../packages/base/system/index.ts";
import type { DataDir, SigningKeys } from "./data-dir.ts";
import { signToken, type Verified, verifyToken } from "./tokens.ts";

// A key is replaced by its successor, which goes in the journal encrypted under it. So a standby
// that was off finds the new key, and neither the store alone nor an old key alone gives it away.

/** How many keys still count, for tokens and for pins. It bounds the work that a stranger can cause. */
const KEYS_HONOURED = 16;

/** Encrypted keys, each under the id of the key that it replaces. */
export type Successors = ReadonlyMap<string, string>;

/** The signing key of a space, and those that it has replaced. */
export interface Keyring {
  /** The id of the first key, which stays the same. */
  readonly space: string;
  /** The id of the key in use. */
  readonly id: string;
  sign(credential: Credential): Promise<string>;
  verify(token: string): Promise<Verified>;
  /** What a server pins, in PEM. */
  authority(): Promise<string>;
  /** A new key, encrypted under the one in use. */
  newSuccessor(): Promise<string>;
  /** Those that lead from the first key to the one in use. */
  successors(): Promise<Successors>;
  /** Moves on to the newest key that `successors` lead to. */
  follow(successors: Successors): Promise<void>;
}

export class DirectoryKeyring implements Keyring {
  readonly changed = new Emitter<string>();
  private keys: SigningKeys;
  private publicKeys = new Map<string, KeyObject>();
  readonly space: string;
  id = "";

  constructor(private readonly directory: DataDir) {
    this.keys = directory.signingKeys();
    this.space = idOf(this.keys.at(-1) ?? this.keys[0]);
    this.index();
  }

  sign(credential: Credential): Promise<string> {
    return signToken(this.keys[0], credential);
  }

  verify(token: string): Promise<Verified> {
    return verifyToken(this.publicKeys, token);
  }

  async authority(): Promise<string> {
    const [key] = this.keys;
    return (await import("./certificates.ts")).authorityOf(key);
  }

  /** A new certificate for this relay, which the pin of any honoured key accepts. */
  async certificate(): Promise<{ cert: string; key: string }> {
    const [key, former] = [this.keys[0], this.keys.slice(1, KEYS_HONOURED)];
    return (await import("./certificates.ts")).certificateFrom(key, former);
  }

  newSuccessor(): Promise<string> {
    return encrypt(generateKeyPairSync("ed25519").privateKey, this.keys[0]);
  }

  async successors(): Promise<Successors> {
    const found = new Map<string, string>();
    let [next, ...former] = this.keys;
    for (const key of former) {
      found.set(idOf(key), await encrypt(next, key));
      next = key;
    }
    return found;
  }

  async follow(successors: Successors): Promise<void> {
    for (let next = successors.get(this.id); next; next = successors.get(this.id)) {
      const { keys } = this;
      const key = await decrypt(next, keys[0]);
      // Another call has got there first.
      if (this.keys !== keys) continue;
      this.directory.storeSigningKeys([key, ...keys]);
      this.keys = [key, ...keys];
      this.index();
      this.changed.emit(this.id);
    }
  }

  private index(): void {
    const honoured = this.keys.slice(0, KEYS_HONOURED);
    this.publicKeys = new Map(honoured.map((key) => [idOf(key), createPublicKey(key)]));
    this.id = idOf(this.keys[0]);
  }
}

function idOf(key: KeyObject): string {
  return hash("sha256", createPublicKey(key).export({ type: "spki", format: "pem" }), "base64url");
}

const PKCS8 = { type: "pkcs8", format: "der" } as const;

function cipherKeyOf(key: KeyObject): Uint8Array {
  return new Uint8Array(hkdfSync("sha256", key.export(PKCS8), "", "bus successor key", 32));
}

function encrypt(successor: KeyObject, under: KeyObject): Promise<string> {
  return new CompactEncrypt(successor.export(PKCS8))
    .setProtectedHeader({ alg: "dir", enc: "A256GCM" })
    .encrypt(cipherKeyOf(under));
}

async function decrypt(successor: string, under: KeyObject): Promise<KeyObject> {
  const { plaintext } = await compactDecrypt(successor, cipherKeyOf(under));
  return createPrivateKey({ key: Buffer.from(plaintext), ...PKCS8 });
}

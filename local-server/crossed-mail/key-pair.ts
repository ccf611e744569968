import {
  createCipheriv,
  createDecipheriv,
  createPrivateKey,
  createPublicKey,
  diffieHellman,
  hash,
  hkdfSync,
  type KeyObject,
} from "node:crypto";
import * as z from "zod";
import { attempt } from "../../packages/base/core/index.ts";
import type { Clock } from "../../packages/base/system/index.ts";

// All the cryptography of mail: X25519, HKDF-SHA-256 and AES-256-GCM. `docs/link.md` has the layout.

export const KEY_BYTES = 32;
const NONCE_BYTES = 12;
const TAG_BYTES = 16;
const CIPHER = "aes-256-gcm";
/** What precedes the 32 bytes of an X25519 private key in PKCS #8 (RFC 8410). */
const PKCS8_PREFIX = Buffer.from("302e020100300506032b656e04220420", "hex");
const CURVE = { kty: "OKP", crv: "X25519" };
/** Each CI job has a key of its own, so there is no end to them. */
const PAIR_KEYS_KEPT = 1_000;

export type Chance = Pick<Clock, "randomBytes">;

/** The public and the private half, as in a JWK. */
export const privateKey = z.object({ x: z.string(), d: z.string() });
export type PrivateKey = z.infer<typeof privateKey>;

export function newPrivateKey(chance: Chance): PrivateKey {
  const key = Buffer.concat([PKCS8_PREFIX, chance.randomBytes(KEY_BYTES)]);
  const imported = createPrivateKey({ key, format: "der", type: "pkcs8" });
  return privateKey.parse(imported.export({ format: "jwk" }));
}

/** A public key as people compare it: the first 128 bits of its SHA-256. */
export function fingerprintOf(publicKey: string): string {
  return hash("sha256", publicKey).slice(0, 32);
}

/** One server's key. */
export class KeyPair {
  readonly publicKey: string;
  private readonly privateKey: KeyObject;
  private readonly pairKeys = new Map<string, Buffer>();

  constructor({ x, d }: PrivateKey) {
    this.publicKey = x;
    this.privateKey = createPrivateKey({ key: { ...CURVE, x, d }, format: "jwk" });
  }

  /** The key that only this server and the holder of `other` can derive, if `other` is a key. */
  pairKeyWith(other: string): Buffer | undefined {
    const key = this.pairKeys.get(other) ?? attempt(() => this.agreeWith(other));
    if (this.pairKeys.size > PAIR_KEYS_KEPT) this.pairKeys.clear();
    if (key) this.pairKeys.set(other, key);
    return key;
  }

  private agreeWith(other: string): Buffer {
    const publicKey = createPublicKey({ key: { ...CURVE, x: other }, format: "jwk" });
    const secret = diffieHellman({ privateKey: this.privateKey, publicKey });
    const info = ["bus mail", ...[this.publicKey, other].sort()].join(" ");
    return Buffer.from(hkdfSync("sha256", secret, "", info, KEY_BYTES));
  }
}

/** Returns the nonce, the ciphertext and the tag, in base64url. It opens only with `bound`. */
export function encrypt(key: Uint8Array, plain: Uint8Array, bound: string, chance: Chance): string {
  const nonce = chance.randomBytes(NONCE_BYTES);
  const cipher = createCipheriv(CIPHER, key, nonce).setAAD(Buffer.from(bound));
  const parts = [nonce, cipher.update(plain), cipher.final(), cipher.getAuthTag()];
  return Buffer.concat(parts).toString("base64url");
}

export function decrypt(key: Uint8Array, box: string, bound: string): Buffer | undefined {
  const bytes = Buffer.from(box, "base64url");
  return attempt(() => {
    const nonce = bytes.subarray(0, NONCE_BYTES);
    const decipher = createDecipheriv(CIPHER, key, nonce, { authTagLength: TAG_BYTES });
    decipher.setAAD(Buffer.from(bound)).setAuthTag(bytes.subarray(-TAG_BYTES));
    const plain = decipher.update(bytes.subarray(NONCE_BYTES, -TAG_BYTES));
    return Buffer.concat([plain, decipher.final()]);
  });
}

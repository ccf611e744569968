import { hash } from "node:crypto";
import { serverOf } from "../../packages/base/core/index.ts";
import type { CrossedMessage, Seal } from "../../packages/base/protocol/index.ts";
import { type Chance, decrypt, encrypt, KEY_BYTES, type KeyPair } from "./key-pair.ts";

// A message's text is encrypted once, with a key of its own. Each server that may read it gets a
// seal: that content key, encrypted with the pair key of the sender's server and that one.

interface Addressed {
  uid: string;
  from: string;
  to: string[];
}

/** `readers` has the public key of each server that is to get a seal. */
export function sealText(
  text: string,
  addressed: Addressed,
  readers: Map<string, string>,
  own: KeyPair,
  chance: Chance,
): { content: string; seals: Seal[] } {
  const contentKey = chance.randomBytes(KEY_BYTES);
  const content = encrypt(contentKey, Buffer.from(text), "", chance);
  const digest = digestOf(content);
  const seals = [...readers].flatMap(([server, key]) => {
    const bound = boundFor(server, addressed, digest);
    return makeSeal({ server, key }, contentKey, bound, own, chance) ?? [];
  });
  return { content, seals };
}

/** Undefined unless the holder of the envelope's key sealed just this message for `server`. */
export function openText(
  message: CrossedMessage,
  server: string,
  own: KeyPair,
): string | undefined {
  const contentKey = openSeal(message, server, own);
  return contentKey && decrypt(contentKey, message.content, "")?.toString();
}

/** A seal for one more key, on a message that `own` sealed. */
export function resealFor(
  reader: Omit<Seal, "box">,
  message: CrossedMessage,
  own: KeyPair,
  chance: Chance,
): Seal | undefined {
  const contentKey = openSeal(message, serverOf(message.from), own);
  const bound = boundFor(reader.server, addressedOf(message), digestOf(message.content));
  return contentKey && makeSeal(reader, contentKey, bound, own, chance);
}

function makeSeal(
  { server, key }: Omit<Seal, "box">,
  contentKey: Uint8Array,
  bound: string,
  own: KeyPair,
  chance: Chance,
): Seal | undefined {
  const pairKey = own.pairKeyWith(key);
  return pairKey && { server, key, box: encrypt(pairKey, contentKey, bound, chance) };
}

function openSeal(message: CrossedMessage, server: string, own: KeyPair): Buffer | undefined {
  const { envelope, from, content } = message;
  const seal = envelope?.seals.find((one) => one.server === server);
  if (!envelope || !seal) return undefined;
  // No other key can speak for this server.
  const pairKey = own.pairKeyWith(serverOf(from) === server ? own.publicKey : envelope.key);
  const bound = boundFor(server, addressedOf(message), digestOf(content));
  return pairKey && decrypt(pairKey, seal.box, bound);
}

/**
 * What the seal of `server` vouches for. Only the sender's server learns of all the recipients. The
 * digest keeps one recipient, which has the content key, from writing another text for the rest.
 */
function boundFor(server: string, { uid, from, to }: Addressed, digest: string): string {
  const seen = to.filter((address) => serverOf(from) === server || serverOf(address) === server);
  return JSON.stringify([uid, from, server, [...new Set(seen)].sort(), digest]);
}

function addressedOf({ uid, from, copies }: CrossedMessage): Addressed {
  return { uid, from, to: copies.map(({ to }) => to) };
}

function digestOf(content: string): string {
  return hash("sha256", content, "base64url");
}

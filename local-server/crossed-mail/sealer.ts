import * as z from "zod";
import { assert, isJob, serverOf } from "../../packages/base/core/index.ts";
import {
  type CrossedMessage,
  type PublicChange,
  type Returned,
  SECRETS_KEPT,
  type Seal,
  type SealedDraft,
  type Status,
  type Welcome,
} from "../../packages/base/protocol/index.ts";
import type { Foundation } from "../base/index.ts";
import type { Connection, LinkFeature } from "../link/index.ts";
import { packMessage, type Sendable, shownRef } from "./content.ts";
import { openText, resealFor, sealText } from "./envelope.ts";
import { decrypt, encrypt, fingerprintOf, KeyPair, newPrivateKey, privateKey } from "./key-pair.ts";
import type { KnownKeys } from "./known-keys.ts";

const OWN_KEYS = "sealing keys";
/** One for each name, so that machines made from one image share no key. The newest is last. */
const ownKeys = z.array(privateKey.extend({ server: z.string() }));

/** Seals this server's mail and opens what is sealed for it, with the key of the name it has. */
export class Sealer implements LinkFeature {
  /** The key of the last hello, and the name that its welcome gave. */
  private pair: KeyPair | undefined;
  private server = "";

  constructor(
    private readonly base: Foundation,
    private readonly known: KnownKeys,
  ) {}

  /** A name's key is made at its first hello, and is on disk before the relay sees it. */
  publicKey(server: string): string {
    const { store, clock } = this.base;
    const keys = this.storedKeys();
    const key = keys.find((one) => one.server === server) ?? { ...newPrivateKey(clock), server };
    if (!keys.includes(key)) {
      store.writeMeta(OWN_KEYS, [...keys, key].slice(-SECRETS_KEPT));
      store.commitNow();
    }
    if (this.pair?.publicKey !== key.x) this.pair = new KeyPair(key);
    return key.x;
  }

  onWelcome({ server }: Welcome): void {
    this.server = server;
  }

  onChange({ table, id, value }: PublicChange): void {
    if (table === "key" && value && id !== this.server) this.known.learn(id, value.key);
  }

  reconcile(_connection: Connection, atRelay: PublicChange[]): void {
    for (const change of atRelay) this.onChange(change);
    // From now on nothing unsealed passes for this server's own.
    const { server, pair } = this.self();
    if (!this.known.of(server)) this.known.learn(server, pair.publicKey);
  }

  /** A server whose key is not known gets no seal yet. The relay returns its mail, with the key. */
  seal(uid: string, thread: string, to: string[], message: Sendable): SealedDraft {
    const { server, pair } = this.self();
    const readers = new Map<string, string>();
    for (const other of to.map(serverOf)) {
      const key = this.known.of(other);
      if (key) readers.set(other, key);
    }
    readers.set(server, pair.publicKey);
    const addressed = { uid, from: `${thread}@${server}`, to };
    const text = packMessage(message);
    const { content, seals } = sealText(text, addressed, readers, pair, this.base.clock);
    const envelope = { kind: message.kind, ref: shownRef(message), key: pair.publicKey, seals };
    return { uid, content, envelope };
  }

  /** Undefined if the message is not for this server's key, or was changed on its way. */
  open(message: CrossedMessage): string | undefined {
    const { server, pair } = this.self();
    const { envelope, content } = message;
    const sender = serverOf(message.from);
    // Format 1 left its waiting mail unsealed. That comes before any key does, so an unsealed
    // message from a server whose key is known could only be the relay's own work.
    if (!envelope) return this.known.of(sender) || isJob(sender) ? undefined : content;
    const text = openText(message, server, pair);
    if (text !== undefined && sender !== server) this.known.learn(sender, envelope.key);
    return text;
  }

  /** Undefined if an earlier home of this name sealed the message. */
  reseal({ message, server, key }: Returned): Seal | undefined {
    this.known.learn(server, key);
    const fit = message.envelope?.seals.find((one) => one.server === server && one.key === key);
    return fit ?? resealFor({ server, key }, message, this.self().pair, this.base.clock);
  }

  /** Seals what is no message. It opens only at `to`, as this server's, and for the same `purpose`. */
  sealFor(to: string, purpose: string, text: string): string | undefined {
    const key = this.pairKeyWith(to);
    const bound = JSON.stringify([purpose, this.server, to]);
    return key && encrypt(key, Buffer.from(text), bound, this.base.clock);
  }

  openFrom(from: string, purpose: string, box: string): string | undefined {
    const key = this.pairKeyWith(from);
    return key && decrypt(key, box, JSON.stringify([purpose, from, this.server]))?.toString();
  }

  /** The fingerprints of the key for the name `server`, and of the other servers' keys. */
  status(server: string | null): Status["sealing"] {
    const own = this.storedKeys().find((one) => one.server === server);
    const others = this.known.rows().filter((row) => row.server !== server);
    return { key: own ? fingerprintOf(own.x) : null, others };
  }

  private pairKeyWith(server: string): Buffer | undefined {
    const key = this.known.of(server);
    return key === undefined ? undefined : this.self().pair.pairKeyWith(key);
  }

  private storedKeys(): z.infer<typeof ownKeys> {
    return this.base.store.readMeta(OWN_KEYS, ownKeys) ?? [];
  }

  private self(): { server: string; pair: KeyPair } {
    const { server, pair } = this;
    assert(pair !== undefined, "mail follows a hello");
    return { server, pair };
  }
}

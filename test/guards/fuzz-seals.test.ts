import { expect, test } from "vitest";
import { packMessage, unpackMessage } from "../../local-server/crossed-mail/content.ts";
import { openText, resealFor, sealText } from "../../local-server/crossed-mail/envelope.ts";
import { encrypt, KeyPair, newPrivateKey } from "../../local-server/crossed-mail/key-pair.ts";
import { LIMITS } from "../../packages/base/core/limits.ts";
import { KIND_NAMES } from "../../packages/base/core/messages/kinds.ts";
import {
  type CrossedMessage,
  crossedMessage,
  sealedDraft,
} from "../../packages/base/protocol/crossed-mail.ts";
import { Random } from "../simulator/world/random.ts";
import { times } from "./frames.ts";
import { mutate } from "./mutate.ts";

const ROUNDS = 500 * Number(process.env.BUS_FUZZ_SEEDS ?? 8);
const SAID = {
  ...{ kind: "question", ref: "pr:7", refKey: "pr:7" },
  ...{ fields: { ask: "why?" }, body: "Zürich ✓", ackOf: null },
} as const;

function setUp(text = packMessage(SAID)) {
  const random = new Random(1);
  const chance = { randomBytes: (length: number) => random.bytes(length) };
  const [a, b, c, stranger] = times(4, () => new KeyPair(newPrivateKey(chance)));
  const readers = new Map(Object.entries({ a: a.publicKey, b: b.publicKey, c: c.publicKey }));
  const addressed = { uid: "1", from: "t@a", to: ["t@b", "u@b", "t@c"] };
  const { content, seals } = sealText(text, addressed, readers, a, chance);
  const message: CrossedMessage = {
    ...{ uid: "1", from: "t@a", sentAt: 0, content },
    copies: addressed.to.map((to, number) => ({ number, to })),
    envelope: { kind: "question", ref: "pr:7", key: a.publicKey, seals },
  };
  return { random, chance, text, message, a, b, c, stranger };
}

/** `value` with one character of one of its texts replaced, dropped or doubled. */
function misspell(value: unknown, random: Random) {
  const json = JSON.stringify(value);
  const { index } = random.pick([...json.matchAll(/(?<=:"[^"]*)[\w-]/g)]);
  const other = random.pick(["", "A", "_", "=", json[index].repeat(2)]);
  return JSON.parse(json.slice(0, index) + other + json.slice(index + 1));
}

test("a message opens for each of its servers, and with no other key", () => {
  const { text, message, chance, a, b, c, stranger } = setUp();
  const opened = Object.entries({ a, b, c }).map(([name, own]) => openText(message, name, own));
  expect(opened).toEqual([text, text, text]);
  for (const name of "abc") expect(openText(message, name, stranger)).toBeUndefined();
  expect(resealFor({ server: "b", key: b.publicKey }, message, stranger, chance)).toBeUndefined();
});

test("other content under the same seals does not open, as one recipient could write it", () => {
  const { message, b, a } = setUp();
  // The same seed gives the same content key, which is what a recipient has.
  const forged = setUp(packMessage({ ...SAID, body: "forged" })).message;
  expect(openText(forged, "b", b)).toContain("forged");
  expect(openText({ ...message, content: forged.content }, "b", b)).toBeUndefined();
  expect(openText({ ...message, content: forged.content }, "a", a)).toBeUndefined();
});

test("a point of low order, whose secret anybody knows, is no key", () => {
  const { a } = setUp();
  expect(a.pairKeyWith(Buffer.alloc(32).toString("base64url"))).toBeUndefined();
});

test("the longest message fits in a request", () => {
  const long = (chars: number) => "\u0001".repeat(chars);
  const fields = { done: long(LIMITS.fieldChars), next: long(LIMITS.fieldChars) };
  const refs = { ref: long(LIMITS.resourceChars), refKey: long(2 * LIMITS.resourceChars) };
  const said = { ...SAID, ...refs, fields, body: long(LIMITS.bodyChars) };
  expect(sealedDraft.safeParse(setUp(packMessage(said)).message).error).toBeUndefined();
});

test("a spoilt message opens as it was sealed, or not at all", () => {
  const { random, text, message, b } = setUp();
  const vouched = ({ uid, from, copies }: CrossedMessage) => ({
    ...{ uid, from },
    to: new Set(copies.map(({ to }) => to).filter((to) => to.endsWith("@b"))),
  });
  const counts = { malformed: 0, refused: 0, opened: 0 };
  for (let round = 0; round < ROUNDS; round++) {
    const spoilt = crossedMessage.safeParse(random.pick([mutate, misspell])(message, random)).data;
    const opened = spoilt && openText(spoilt, "b", b);
    counts[opened ? "opened" : spoilt ? "refused" : "malformed"]++;
    if (spoilt && opened) expect([opened, vouched(spoilt)]).toEqual([text, vouched(message)]);
  }
  expect(Math.min(...Object.values(counts))).toBeGreaterThan(ROUNDS / 20);
});

test("a seal that holds no content key opens nothing", () => {
  const { random, chance, message, a, b } = setUp();
  for (let length = 0; length < 100; length++) {
    const bytes = random.bytes(length);
    const sealed = encrypt(a.pairKeyWith(b.publicKey) as Buffer, bytes, "", chance);
    for (const box of [sealed, Buffer.from(bytes).toString("base64url")]) {
      const envelope = { ...message.envelope, seals: [{ server: "b", key: b.publicKey, box }] };
      expect(openText({ ...message, envelope } as CrossedMessage, "b", b)).toBeUndefined();
    }
  }
});

test("whatever a server seals is a message within this server's limits, or is refused", () => {
  const { random } = setUp();
  let read = 0;
  for (let round = 0; round < ROUNDS; round++) {
    const json = JSON.stringify(mutate(SAID, random));
    const text = random.chance(0.1) ? json.slice(0, random.below(json.length)) : json;
    const said = unpackMessage(text, "t@a");
    if (!said) continue;
    read++;
    expect(KIND_NAMES).toContain(said.kind);
    expect(["", "ask"]).toContain(Object.keys(said.fields).join());
    expect(said.fields.ask?.length ?? 0).toBeLessThanOrEqual(LIMITS.fieldChars);
  }
  expect(Math.min(read, ROUNDS - read)).toBeGreaterThan(ROUNDS / 20);
});

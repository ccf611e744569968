import { BusError, DAY } from "../../packages/base/core/index.ts";
import type { ReplyTo, RequestOf } from "../../packages/base/protocol/index.ts";
import type { Transaction } from "../state/index.ts";

// A server that loses the reply to a verb cannot know whether it ran. So the relay keeps the first
// answer under the verb's idempotency key, until the server says that it has stored it.

/** For each server. It stores its answers at once, so only those that were lost add up. */
const KEPT_CHARS = 16 * 1024 * 1024;

export type VerbAnswer = Extract<ReplyTo<"board">, { result: "answered" }>;
type Idempotency = NonNullable<RequestOf<"board">["idempotency"]>;

export function keptAnswer(
  { state }: Transaction,
  server: string,
  { key, fingerprint }: Idempotency,
): VerbAnswer | undefined {
  const kept = state.table("answer").get(idOf(server, key));
  if (!kept) return undefined;
  if (kept.fingerprint === fingerprint) return JSON.parse(kept.reply);
  throw new BusError(
    "conflict",
    "this idempotency key was used for another call. Give each call a key of its own",
  );
}

export function keepAnswer(
  txn: Transaction,
  server: string,
  { key, fingerprint }: Idempotency,
  answer: VerbAnswer,
): void {
  const { answersByServer, answerChars } = txn.state;
  for (const oldest of answersByServer.get(server)) {
    if ((answerChars.get(server) ?? 0) < KEPT_CHARS) break;
    txn.write({ table: "answer", id: oldest, value: null });
  }
  const again = { ...answer, value: withoutLeases(answer.value), claims: [], repeated: true };
  const value = { server, fingerprint, at: txn.now, reply: JSON.stringify(again) };
  txn.write({ table: "answer", id: idOf(server, key), value });
}

export function answersOf({ state }: Transaction, server: string): ReplyTo<"freeze">["answers"] {
  return [...state.answersByServer.get(server)].flatMap((id) => {
    const kept = state.table("answer").get(id);
    if (!kept) return [];
    const { value }: VerbAnswer = JSON.parse(kept.reply);
    return { key: id.slice(idOf(server, "").length), fingerprint: kept.fingerprint, value };
  });
}

export function forgetAnswers(txn: Transaction, server: string, keys: string[]): void {
  for (const id of keys.map((key) => idOf(server, key))) {
    if (txn.state.table("answer").has(id)) txn.write({ table: "answer", id, value: null });
  }
}

export function expireAnswers(txn: Transaction): void {
  for (const [id, { at }] of txn.state.table("answer")) {
    if (at > txn.now - DAY) return;
    txn.write({ table: "answer", id, value: null });
  }
}

function idOf(server: string, key: string): string {
  return `${server} ${key}`;
}

/** A lease whose reply was lost is withdrawn when its server reconciles. */
function withoutLeases(value: unknown): unknown {
  if (!(value instanceof Object && "claimed" in value)) return value;
  return { ...value, claimed: Array.isArray(value.claimed) ? [] : null };
}

import type { Finding } from "../../packages/base/core/attention/index.ts";
import { LIMITS } from "../../packages/base/core/index.ts";
import { fieldsOf, pairs } from "../../packages/base/core/messages/index.ts";
import type { AttentionList, InputOf } from "../../packages/base/protocol/index.ts";
import type { Call } from "../base/index.ts";
import { isOthersAsk } from "../events/index.ts";
import type { Link } from "../link/index.ts";
import type { Mailbox } from "../messages/index.ts";
import { askOf } from "./ask.ts";
import type { Attention } from "./attention.ts";
import { itemOf, tallyOf } from "./views.ts";

type AttentionCall = Call<{ attention: Attention; mailbox: Mailbox; link: Link }>;

/** A finding has no message's text, since every reader of its events would see that. */
function withQuestion(finding: Finding, { services }: AttentionCall): Finding {
  const ask = askOf(finding, services.mailbox);
  if (!ask) return finding;
  const values = pairs({ ref: ask.ref, ackOf: null, fields: fieldsOf(ask) });
  return { ...finding, detail: `${ask.kind}${values}` };
}

export function listAttention(input: InputOf<"attention">, call: AttentionCall): AttentionList {
  const { kind, n = LIMITS.listRows } = input;
  const { attention, link, threads } = call.services;
  const visible = attention.current().filter((item) => !isOthersAsk(item, call));
  const wanted = visible.filter((item) => item.kind === (kind ?? item.kind));
  if (wanted.length > n) call.notes.push(`these are the oldest ${n} of ${wanted.length} items`);
  if (link.config && !link.up) {
    call.notes.push("the relay is out of reach, so other servers' items are as they last were");
  }
  const { program, thread } = call.caller;
  const reader = { program, thread, isJoined: threads.isJoined(thread ?? "") };
  const items = wanted.slice(0, n).map((item) => itemOf(withQuestion(item, call), reader));
  return { items, ...tallyOf(visible) };
}

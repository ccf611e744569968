import { isTold } from "../../packages/base/core/claims/notices.ts";
import { subjectOf } from "../../packages/base/core/claims/records.ts";
import { Step } from "../../packages/base/core/claims/step.ts";
import { serverOf } from "../../packages/base/core/names.ts";
import type { Item } from "../../packages/base/protocol/link.ts";
import { isFormerHome } from "./former-homes.ts";
import type { Change, Posting } from "./records.ts";
import type { SharedState } from "./state.ts";

/** What one request does to the state. None of it is shown to anyone until it is in the journal. */
export class Transaction {
  readonly changes: Change[] = [];
  /** The mail to push once it is committed. */
  readonly outgoing: { to: string; item: Item }[] = [];
  /** The one server that all of this concerns, which therefore needs no copy of the changes. */
  privateTo: string | null;

  constructor(
    readonly state: SharedState,
    readonly now: number,
    actor: string | null,
  ) {
    this.privateTo = actor;
  }

  write(change: Change): void {
    this.state.apply(change);
    this.changes.push(change);
    if (change.table === "peer" || change.table === "holding") this.privateTo = null;
  }

  /** Runs a rule of claims, and posts its notices in the same write. */
  decide<T>(rule: (step: Step) => T): T {
    const step = new Step(this.state.claims, this.now);
    const outcome = step.run(rule);
    for (const change of step.changes) this.changes.push(change);
    for (const event of step.events) {
      const server = serverOf(subjectOf(event).owner);
      if (server !== this.privateTo) this.privateTo = null;
      if (isTold(event) && !isFormerHome(server)) this.post(server, { type: "event", event });
    }
    return outcome;
  }

  post(to: string, item: Posting["item"]): void {
    const posting = { id: ++this.state.lastPosting, to, item };
    this.write({ table: "posting", id: String(posting.id), value: posting });
    this.outgoing.push({ to, item: mailItem(this.state, posting) });
  }
}

/** A posting as its server receives it. Only a message's sender learns of all its recipients. */
export function mailItem(state: SharedState, { id, to, item }: Posting): Item {
  if (item.type !== "message") return { type: "mail", id, mail: item };
  const message = state.messages.get(item.messageId);
  if (!message) throw new Error(`posting ${id} has no message`);
  const copies = message.copies.filter(
    (copy) => serverOf(message.from) === to || serverOf(copy.to) === to,
  );
  return { type: "mail", id, mail: { type: "message", message: { ...message, copies } } };
}

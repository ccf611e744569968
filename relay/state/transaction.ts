import { type ClaimEvent, isTold, Step, subjectOf } from "../../packages/base/core/claims/index.ts";
import { serverOf } from "../../packages/base/core/index.ts";
import type { BoardHead, Item } from "../../packages/base/protocol/index.ts";
import { type Change, type MailEntry, tokenNameOf } from "./records.ts";
import type { SharedState } from "./state.ts";

/** What one request does to the state. None of it is shown to anyone until it is in the journal. */
export class Transaction {
  readonly changes: Change[] = [];
  /** The mail to push once it is committed. */
  readonly outgoing: { to: string; item: Item }[] = [];
  readonly events: ClaimEvent[] = [];
  /** How many of the changes and events the boards have followed. */
  readonly settled = { changes: 0, events: 0 };
  /** Where it leaves the log of each project that it changed. */
  heads: BoardHead[] = [];

  constructor(
    readonly state: SharedState,
    readonly now: number,
    /** The server that asked, while nothing here concerns another. Its reply tells it the changes. */
    public privateTo: string | null,
  ) {}

  write(change: Change): void {
    this.state.apply(change);
    this.changes.push(change);
    if (change.table === "peer" || change.table === "key" || change.table === "holding")
      this.privateTo = null;
  }

  /** Runs a rule of claims, and posts its notices in the same write. */
  decide<T>(rule: (step: Step) => T): T {
    const step = new Step(this.state.claims, this.now);
    const outcome = step.run(rule);
    for (const change of step.changes) this.changes.push(change);
    for (const event of step.events) {
      this.events.push(event);
      const { owner } = subjectOf(event);
      const server = serverOf(owner);
      if (server !== this.privateTo) this.privateTo = null;
      // A former home gets no mail.
      if (isTold(event) && server === tokenNameOf(owner))
        this.post(server, { type: "event", event });
    }
    return outcome;
  }

  post(to: string, item: MailEntry["item"]): void {
    const entry = { id: ++this.state.lastMailId, to, item };
    this.write({ table: "mail", id: String(entry.id), value: entry });
    this.outgoing.push({ to, item: this.state.itemOf(entry) });
  }
}

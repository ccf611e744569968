import {
  type ClaimEvent,
  type Holding,
  holdingChange,
  isTold,
  Step,
  subjectOf,
} from "../../packages/base/core/claims/index.ts";
import { historyEntryOf } from "../../packages/base/core/history/index.ts";
import { isJob, serverOf } from "../../packages/base/core/index.ts";
import type { BoardHead, Item } from "../../packages/base/protocol/index.ts";
import type { HistoryUpdate } from "./claim-history.ts";
import { type Change, isFormerOwner, type MailEntry } from "./records.ts";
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

  /** Runs a rule of claims, and puts its notices and its history in the same write. */
  decide<T>(rule: (step: Step) => T): T {
    const step = new Step(this.state.claims, this.now);
    const outcome = step.run(rule);
    for (const change of step.changes) this.changes.push(change);
    this.record(step.events);
    for (const event of step.events) {
      this.events.push(event);
      const { owner } = subjectOf(event);
      const server = serverOf(owner);
      if (server !== this.privateTo) this.privateTo = null;
      // A former home gets no mail, and nor does a job that has gone.
      const hasMailbox = isJob(server) ? this.state.jobs.has(server) : !isFormerOwner(owner);
      if (isTold(event) && hasMailbox) this.post(server, { type: "event", event });
      if (event.type === "ended" && isJob(server)) this.dropIfLapsed(event.holding);
    }
    return outcome;
  }

  /** Adds to the history of claims. `decide` does so itself. */
  record(events: ClaimEvent[]): void {
    if (events.length === 0) return;
    const entries = events
      .map((event) => historyEntryOf(event, this.now))
      .filter((entry) => entry !== undefined);
    if (entries.length > 0) this.updateHistory({ type: "logged", entries });
  }

  updateHistory(value: HistoryUpdate): void {
    this.write({ table: "history", id: "", value });
  }

  post(to: string, item: MailEntry["item"]): void {
    const entry = { id: ++this.state.lastMailId, to, item };
    this.write({ table: "mail", id: String(entry.id), value: entry });
    this.outgoing.push({ to, item: this.state.itemOf(entry) });
  }

  /** An expired holding is kept to tell its owner so, which a job does not ask. */
  private dropIfLapsed({ key, token }: Holding): void {
    const kept = this.state.claims.holdings.get(key);
    if (kept?.token === token) this.write(holdingChange(key, null));
  }
}

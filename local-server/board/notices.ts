import { z } from "zod";
import { type Notice, noticeFor } from "../../packages/base/core/claims/index.ts";
import { BUS_SENDER, BusError, isRemote } from "../../packages/base/core/index.ts";
import { draft, packDraft } from "../../packages/base/protocol/index.ts";
import { Alarm } from "../../packages/base/system/index.ts";
import { type Foundation, STANDALONE_PROGRAM } from "../base/index.ts";
import type { LocalClaims } from "../claims/index.ts";
import type { Link } from "../link/index.ts";
import type { Mailbox } from "../messages/index.ts";
import { Table } from "../store/index.ts";

const RETRY_MS = 5_000;

const outgoing = z.object({ to: z.string(), draft, order: z.number() });
type Outgoing = z.infer<typeof outgoing>;

/**
 * Tells workers, wherever they are. A notice for another server is stored with the change that it
 * reports, and goes out as crossed mail whenever the relay is there to take it.
 */
export class Notices {
  private readonly outbox: Table<Outgoing>;
  private readonly inFlight = new Set<Outgoing>();
  private lastOrder: number;
  private readonly sender: Alarm;

  constructor(
    private readonly base: Foundation,
    private readonly mailbox: Mailbox,
    private readonly link: Link,
    claims: LocalClaims,
  ) {
    this.outbox = new Table(base.store, "outgoing_notices", outgoing, ["order"]);
    this.lastOrder = this.outbox.values().reduce((last, { order }) => Math.max(last, order), 0);
    this.sender = new Alarm(base.clock, () => this.send());
    link.changed.on(() => this.outbox.size > 0 && this.sender.within(0));
    claims.changed.on((event) => {
      // The mailbox tells this server's own threads of their claims.
      if (event.type !== "ended" || !isRemote(event.holding.owner)) return;
      const { owner, key } = event.holding;
      const notice = noticeFor(event, false, STANDALONE_PROGRAM);
      const resource = `${key}@${link.server}`;
      if (notice) this.tell(owner, { ...notice, fields: { ...notice.fields, resource } });
    });
  }

  tell(to: string, { kind, delivery, fields }: Notice): void {
    const content = {
      kind,
      fields,
      ref: null,
      refKey: fields.resource ?? null,
      body: null,
      ackOf: null,
    };
    if (!isRemote(to)) {
      return void this.mailbox.add({ ...content, delivery, sender: BUS_SENDER, recipient: to });
    }
    const uid = this.base.clock.randomId();
    this.outbox.set({ to, draft: { ...content, uid }, order: ++this.lastOrder });
    this.sender.within(0);
  }

  close(): void {
    this.sender.stop();
  }

  private send(): void {
    const { store } = this.base;
    // A notice must not outrun the change that it reports.
    store.commitNow();
    const connection = this.link.up;
    if (!connection) return;
    for (const notice of this.outbox.values().sort((a, b) => a.order - b.order)) {
      if (this.inFlight.has(notice)) continue;
      this.inFlight.add(notice);
      const { to, draft } = notice;
      const isOver = (error: unknown): boolean =>
        error instanceof BusError && error.code === "unknown_address";
      connection
        .request({ op: "notify", to, ...packDraft(draft) })
        .then(() => true, isOver)
        .then((over) => {
          this.inFlight.delete(notice);
          if (over) this.outbox.delete(notice.order);
          else this.sender.within(RETRY_MS);
        })
        .catch((error: unknown) => store.fail(error));
    }
  }
}

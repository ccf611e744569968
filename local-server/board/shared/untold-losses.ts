import * as z from "zod";
import { isShared, projectOfClaim } from "../../../packages/base/core/board/index.ts";
import {
  type ClaimEvent,
  type ClaimTable,
  isTaskWait,
  isTold,
  subjectOf,
} from "../../../packages/base/core/claims/index.ts";
import { BUS_SENDER, isRemote, threadOf } from "../../../packages/base/core/index.ts";
import type { Mail } from "../../../packages/base/protocol/index.ts";
import { ignore } from "../../../packages/base/system/index.ts";
import type { Foundation } from "../../base/index.ts";
import type { LocalClaims } from "../../claims/index.ts";
import type { Connection, Link, LinkFeature } from "../../link/index.ts";
import type { Mailbox } from "../../messages/index.ts";
import type { SharedView } from "../../shared-claims/index.ts";
import { Table } from "../../store/index.ts";

const loss = z.object({ owner: z.string(), key: z.string() });
type Loss = z.infer<typeof loss>;

interface LossesNeeds extends Foundation {
  link: Link;
  mailbox: Mailbox;
  claims: LocalClaims;
  shared: SharedView;
}

/**
 * Format 1 kept the leases and waits of other servers' threads in the sharer's home. One that ends
 * before its project has moved is known to no other server, so its owner is told from here.
 */
export class UntoldLosses implements LinkFeature {
  private readonly untold: Table<Loss>;

  constructor(private readonly parts: LossesNeeds) {
    this.untold = new Table(parts.store, "untold_losses", loss, ["owner", "key"]);
    parts.claims.changed.on((event) => this.follow(event));
  }

  reconcile(connection: Connection): void {
    for (const one of this.untold.values()) this.send(one, connection);
  }

  onMail(mail: Mail): void {
    if (mail.type !== "lost") return;
    const { mailbox, shared } = this.parts;
    const { owner, key } = mail;
    const uid = `lost ${owner} ${key}`;
    const project = projectOfClaim(key);
    if (!project || !isShared(project) || hasAgain(shared.own.table, mail)) return;
    if (mailbox.withUid(uid, BUS_SENDER).length > 0) return;
    const [resource, reason] = isTaskWait(mail)
      ? [`task:${project}`, "WAIT ENDED during an upgrade. You are off the wait list."]
      : [key, "LOST: your lease ended during an upgrade. You no longer hold it."];
    const fields = { resource, reason };
    mailbox.notify(threadOf(owner), { kind: "release", delivery: "imm", fields, refKey: key, uid });
  }

  private follow(event: ClaimEvent): void {
    const { owner, key } = subjectOf(event);
    const isEnd = event.type === "ended" || event.type === "dequeued";
    if (!isEnd || !isRemote(owner) || !isTold(event)) return;
    const { store, link } = this.parts;
    this.untold.set({ owner, key });
    store.afterCommit(() => link.up && this.send({ owner, key }, link.up));
  }

  /** It is kept for the next connection, unless the relay has taken it. */
  private send(lost: Loss, connection: Connection): void {
    const forget = (): void => this.untold.delete(lost.owner, lost.key);
    if (hasAgain(this.parts.claims.table, lost)) forget();
    else
      connection
        .request({ op: "lost", ...lost })
        .then(forget)
        .catch(ignore);
  }
}

function hasAgain(table: ClaimTable, { owner, key }: Loss): boolean {
  return table.live(key)?.owner === owner || table.waitOf(owner, key) !== undefined;
}

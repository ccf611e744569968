import { BusError } from "../../packages/base/core/index.ts";
import type { ReplyTo, RequestOf } from "../../packages/base/protocol/index.ts";
import {
  isRenewalDue,
  renewalOf,
  replacedKeyRefusal,
  type Verified,
  wasAdmitted,
} from "../auth/index.ts";
import type { Term, TermOptions } from "../term/index.ts";

/** The token of one connection, which can be replaced while the connection lasts. */
export class TokenInUse {
  constructor(
    public credential: Verified,
    private readonly term: Term,
    private readonly session: { closed: boolean },
    private readonly options: TermOptions,
  ) {}

  isRevoked({ server, issuedAt }: Verified = this.credential): boolean {
    return issuedAt <= this.term.state.server(server).revokedAt;
  }

  isDue(): boolean {
    return isRenewalDue(this.credential, this.options.keys.id, this.options.clock.wall());
  }

  /** Changes nothing here, so its reply may be lost. The server shows the new token with `rotate`. */
  async renew({ pinned }: RequestOf<"renew">): Promise<ReplyTo<"renew">> {
    const { keys, clock } = this.options;
    // The token first: if the key changes in between, it is due again, and brings the pin with it.
    const token = await keys.sign(renewalOf(this.credential, clock.wall()));
    return { token, ca: pinned ? await keys.authority() : null };
  }

  /**
   * A server shows a new token twice: to have it checked, and, once it has stored it, to retire the
   * older ones. So it always has a token that works, and its connection never ends.
   */
  async rotate({ token, retireOlder }: RequestOf<"rotate">): Promise<null> {
    const { term, options } = this;
    const fresh = await options.keys.verify(token);
    if (this.session.closed) return null;
    const refusal = this.refusalOf(fresh);
    if (refusal) throw new BusError("unauthorized", refusal);
    this.credential = fresh;
    const { server, issuedAt } = fresh;
    const old = term.state.server(server);
    const admittedAt = Math.max(old.admittedAt ?? 0, issuedAt);
    const revokedAt = retireOlder ? issuedAt - 1 : old.revokedAt;
    const value = { ...old, admittedAt, revokedAt };
    await term.run((txn) => txn.write({ table: "server", id: server, value }));
    if (retireOlder) options.registry.noteRetired(server, revokedAt);
    options.log.info({ server }, "token replaced");
    return null;
  }

  private refusalOf(fresh: Verified): string | undefined {
    const { server } = this.credential;
    if (fresh.server !== server) return `the token is for ${fresh.server}, and not for ${server}`;
    if (fresh.use) return "an invite counts only in a hello";
    if (this.isRevoked() || this.isRevoked(fresh)) return `the token of ${server} was revoked`;
    const counts = fresh.key === this.options.keys.id || wasAdmitted(this.term.state, fresh);
    return counts ? undefined : replacedKeyRefusal(fresh).message;
  }
}

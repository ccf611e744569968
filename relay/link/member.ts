import { hash } from "node:crypto";
import { asBusError, BusError, messageOf } from "../../packages/base/core/index.ts";
import {
  agreeOn,
  type CloseReason,
  type Credential,
  type Hello,
  type Item,
  isOfBoards,
  type RequestOf,
  readRequest,
} from "../../packages/base/protocol/index.ts";
import { ignore } from "../../packages/base/system/index.ts";
import {
  type Applicant,
  admit,
  applicantOf,
  isEntitled,
  revokedRefusal,
  SecretRenewal,
  takenRefusal,
} from "../auth/index.ts";
import { acceptSecrets, isBehind, startOver } from "../state/index.ts";
import { type ConnectedServer, firstItems, type Term, type TermOptions } from "../term/index.ts";
import type { Outbox } from "./outbox.ts";
import { answer, Requests, refusal, type StateRequest } from "./requests.ts";

export interface MemberOptions extends TermOptions {
  verify(token: string): Promise<Credential>;
}

/** A local server whose token has been verified, in one term: its admission, then its requests. */
export class Member implements ConnectedServer {
  readonly server: string;
  readonly connectedAt: number;
  /** What both ends can do. */
  readonly capabilities: string[];
  /** Set once it has been given its name. */
  private secret: SecretRenewal | undefined;

  constructor(
    readonly term: Term,
    public credential: Credential,
    private readonly hello: Hello,
    private readonly session: { outbox: Outbox; closed: boolean; close(reason: CloseReason): void },
    private readonly options: MemberOptions,
  ) {
    this.server = credential.server;
    this.connectedAt = options.clock.wall();
    this.capabilities = agreeOn(hello.capabilities);
  }

  get hasName(): boolean {
    return this.secret !== undefined;
  }

  /** Gives it the name in its token, or refuses it. */
  admit(): void {
    const { term, session } = this;
    if (term.isOver) void term.ended.then((why) => this.end("unavailable", why));
    else if (!session.closed) term.guard(() => this.decideAdmission());
  }

  /** Calls `answered` as the answer leaves. A bad request is refused alone. */
  serve(raw: unknown, answered: () => void): Promise<void> | undefined {
    // Its connection ends as soon as the revocation is committed.
    if (this.isRevoked(this.credential)) return undefined;
    const send = (item: Item): void => this.session.outbox.push(item, answered);
    const sendInOrder = (item: Item): void => this.term.afterCommits(() => send(item));
    const refuse = (error: unknown): void => sendInOrder(refusal(asBusError(error)));
    try {
      const request = readRequest(raw);
      if (request.op === "rotate") {
        return this.rotate(request).then(() => sendInOrder({ type: "reply", value: null }), refuse);
      }
      if (isOfBoards(request)) throw new BusError("unsupported", "this relay keeps no boards");
      this.term.guard(() => this.answer(request, send));
    } catch (error) {
      refuse(error);
    }
    return undefined;
  }

  challenge(decide: () => void): void {
    this.secret?.challenge(decide);
  }

  end(cause: CloseReason["cause"], message: string): void {
    this.session.close({ cause, message });
  }

  /** Call it when the connection has closed. */
  leave(): void {
    const { term, server } = this;
    if (term.connected.get(server) !== this) return;
    term.connected.delete(server);
    term.fanout.readers.delete(server);
    this.secret?.settle();
  }

  private isRevoked({ issuedAt }: Credential): boolean {
    return issuedAt <= this.term.state.server(this.server).revokedAt;
  }

  private decideAdmission(): void {
    const { term, server, hello, session } = this;
    if (this.isRevoked(this.credential)) return session.close(revokedRefusal(term.state, server));
    const space = hash("sha256", this.options.registry.publicKey(), "base64url");
    const applicant = applicantOf(hello, space, server);
    // Putting a store back ends the term, so only a server's first hello of a term can show it.
    // If a later one has seen more, that was at another relay, such as the rehearsal of a restore.
    const isFirstHello = applicant.hadName && !term.admitted.has(server);
    if (isFirstHello && isBehind(term.state, term.storeId, hello.seen)) this.startOver();

    const entitled = isEntitled(term.state, applicant);
    const rival = term.connected.get(server);
    if (entitled && rival) return rival.challenge(() => this.admit());
    if (entitled || hello.takeOver) return this.welcome(applicant, space);
    // This refusal makes the home give up its secret, so a write first proves that we are active.
    const taken = takenRefusal(term.state, applicant);
    term.run(ignore).then(
      () => session.close(taken),
      (error: unknown) => this.end("unavailable", messageOf(error)),
    );
  }

  /** A relay that another has replaced also finds itself behind, but it cannot commit this. */
  private startOver(): void {
    const { term } = this;
    const { clock, registry, log } = this.options;
    const why = `${this.server} has seen what the store lacks, so it was put back from an old copy`;
    term.disconnectAll(why);
    const txn = term.transaction(null);
    startOver(txn, clock.randomId(), registry.knownServers());
    term.commit(txn, () => log.warn({ why, store: term.storeId }, "starting over"));
  }

  private welcome(applicant: Applicant, space: string): void {
    const { term, server, session, capabilities } = this;
    const { clock, registry, log } = this.options;
    registry.meet(server);
    // Closed first, so that no request of the last connection is served after this one's welcome.
    term.connected.get(server)?.end("unavailable", "another home is taking over this name");
    term.connected.set(server, this);
    term.admitted.add(server);
    this.secret = new SecretRenewal(applicant.secret, {
      clock,
      offer: (old, fresh) => this.offerSecret(old, fresh),
      giveUp: () => this.end("unavailable", "a newer connection took over"),
    });
    log.info({ server }, "server connected");

    const txn = term.transaction(server);
    admit(txn, applicant);
    const names = { server, space, store: term.storeId, term: term.id };
    const items = firstItems(term.state, { type: "welcome", capabilities, ...names });
    term.commit(txn, () => {
      if (session.closed) return;
      session.outbox.begin(items);
      term.fanout.readers.set(server, session.outbox);
    });
  }

  private offerSecret(old: string, fresh: string): void {
    const txn = this.term.transaction(this.server);
    acceptSecrets(txn, this.server, [old, fresh]);
    this.term.commit(txn, () => this.session.outbox.push({ type: "secret", secret: fresh }));
  }

  private answer(request: StateRequest, send: (item: Item) => void): void {
    const { term, server } = this;
    const { op } = request;
    const txn = term.transaction(server);
    this.options.metrics?.served(op);
    const item = answer(request, new Requests(term, txn, server));
    const reply = (): void => {
      // The server lists the peers from its own copy, so that is brought up to date first.
      if (op === "peers") term.fanout.flush();
      send(item);
    };
    // Any other read needs a write too, which alone proves that this relay is still the active one.
    if (op === "ping" || op === "peers") term.afterCommits(reply);
    else term.commit(txn, reply);
    this.secret?.served(request, txn.changes.length > 0);
  }

  /**
   * A server shows a new token twice: to have it checked, and, once it has stored it, to retire the
   * older ones. So it always has a token that works, and its connection never ends.
   */
  private async rotate({ token, retireOlder }: RequestOf<"rotate">): Promise<void> {
    const { term, server, options } = this;
    const fresh = await options.verify(token);
    if (this.session.closed) return;
    if (fresh.server !== server) {
      throw new BusError("unauthorized", `the token is for ${fresh.server}, and not for ${server}`);
    }
    if (this.isRevoked(fresh))
      throw new BusError("unauthorized", `the token of ${server} was revoked`);
    this.credential = fresh;
    if (!retireOlder) return;
    const revokedAt = fresh.issuedAt - 1;
    const value = { ...term.state.server(server), revokedAt };
    await term.run((txn) => txn.write({ table: "server", id: server, value }));
    options.registry.noteRetired(server, revokedAt);
    options.log.info({ server }, "token rotated");
  }
}

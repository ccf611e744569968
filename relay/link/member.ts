import { asBusError, messageOf } from "../../packages/base/core/index.ts";
import {
  agreeOn,
  type CloseReason,
  type Hello,
  type Item,
  type LinkOp,
  type RequestOf,
  readRequest,
} from "../../packages/base/protocol/index.ts";
import { ignore } from "../../packages/base/system/index.ts";
import {
  type Applicant,
  admit,
  applicantOf,
  isEntitled,
  SecretRenewal,
  takenRefusal,
  tokenRefusal,
  type Verified,
} from "../auth/index.ts";
import { searchHistory } from "../history/index.ts";
import { acceptSecrets, isBehind, publishKey, startOver } from "../state/index.ts";
import { type ConnectedServer, firstItems, type Term, type TermOptions } from "../term/index.ts";
import type { Outbox } from "./outbox.ts";
import { answer, refusal, type StateRequest } from "./requests.ts";
import { TokenInUse } from "./token-in-use.ts";

/** Servers go on from these to read their own copies, which are therefore brought up to date first. */
const READ_FROM_COPIES: LinkOp[] = ["peers", "boards", "finishUpload", "freeze"];

/** A local server whose token has been verified, in one term: its admission, then its requests. */
export class Member implements ConnectedServer {
  readonly server: string;
  readonly connectedAt: number;
  /** What both ends can do. */
  readonly capabilities: string[];
  /** Set once it has been given its name. */
  private secret: SecretRenewal | undefined;
  private readonly token: TokenInUse;
  private toldStandbys = "";

  constructor(
    readonly term: Term,
    credential: Verified,
    private readonly hello: Hello,
    private readonly session: { outbox: Outbox; closed: boolean; close(reason: CloseReason): void },
    private readonly options: TermOptions,
  ) {
    this.server = credential.server;
    this.connectedAt = options.clock.wall();
    this.capabilities = agreeOn(hello.capabilities);
    this.token = new TokenInUse(credential, term, session, options);
  }

  get credential(): Verified {
    return this.token.credential;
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
    if (this.token.isRevoked()) return undefined;
    const send = (item: Item): void => this.session.outbox.push(item, answered);
    const sendInOrder = (item: Item): void => this.term.afterCommits(() => send(item));
    const reply = (value: unknown): void => sendInOrder({ type: "reply", value });
    const refuse = (error: unknown): void => sendInOrder(refusal(asBusError(error)));
    try {
      const request = readRequest(raw);
      if (request.op === "rotate") return this.token.rotate(request).then(reply, refuse);
      if (request.op === "renew") return this.token.renew(request).then(reply, refuse);
      if (request.op === "log") return this.sendLog(request, answered).catch(refuse);
      if (request.op === "history") return this.sendHistory(request, answered).catch(refuse);
      this.term.guard(() => this.answer(request, send));
    } catch (error) {
      refuse(error);
    }
    return undefined;
  }

  advise(): void {
    const { term, server, session } = this;
    const isListening = term.fanout.readers.get(server) === session.outbox;
    if (!isListening) return;
    if (term.isStalled && this.capabilities.includes("failover")) {
      session.outbox.push({ type: "stalled" });
    }
    if (!this.capabilities.includes("renewal")) return;
    if (this.token.isDue()) session.outbox.push({ type: "renew" });
    const urls = term.standbys.urls();
    if (urls.length === 0 || urls.join() === this.toldStandbys) return;
    this.toldStandbys = urls.join();
    session.outbox.push({ type: "standbys", urls });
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
    term.boards.disconnected(server);
    term.absences.wake();
    this.secret?.settle();
  }

  private decideAdmission(): void {
    const { term, server, hello, session } = this;
    const { space, id: key } = this.options.keys;
    const applicant = applicantOf(hello, space, this.credential);
    const refused = tokenRefusal(term.state, applicant, key);
    if (refused) return session.close(refused);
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
    if (this.hello.key) publishKey(txn, server, this.hello.key);
    term.boards.settle(txn);
    const names = { server, space, store: term.storeId, term: term.id };
    const heads = term.boards.heads.all();
    const items = firstItems(term.state, heads, { type: "welcome", capabilities, ...names });
    term.commit(txn, () => {
      if (session.closed) return;
      session.outbox.begin(items);
      term.fanout.add(server, session.outbox);
      this.advise();
    });
  }

  private offerSecret(old: string, fresh: string): void {
    const txn = this.term.transaction(this.server);
    acceptSecrets(txn, this.server, [old, fresh]);
    this.term.commit(txn, () => this.session.outbox.push({ type: "secret", secret: fresh }));
  }

  private async sendLog(request: RequestOf<"log">, answered: () => void): Promise<void> {
    const { term, session } = this;
    this.options.metrics?.served(request.op);
    // As text, so that its size counts against a server that asks and does not read.
    const item = JSON.stringify({ type: "reply", value: await term.boards.readLog(request) });
    const send = (): void => {
      if (request.fresh) term.fanout.flush();
      session.outbox.push(item, answered);
    };
    if (request.fresh) term.commit(term.transaction(this.server), send);
    else term.afterCommits(send);
  }

  private async sendHistory(request: RequestOf<"history">, answered: () => void): Promise<void> {
    const { term, session } = this;
    this.options.metrics?.served(request.op);
    const value = await searchHistory(term.history, request);
    const item = JSON.stringify({ type: "reply", value });
    // The write proves that what was read is in the journal, and that no other relay has added to it.
    term.commit(term.transaction(this.server), () => session.outbox.push(item, answered));
  }

  private answer(request: StateRequest, send: (item: Item) => void): void {
    const { term, server } = this;
    const { op } = request;
    const txn = term.transaction(server);
    this.options.metrics?.served(op);
    const item = answer(request, term, txn, server);
    const reply = (): void => {
      if (READ_FROM_COPIES.includes(op)) term.fanout.flush();
      send(item);
    };
    // Any other read needs a write too, which alone proves that this relay is still the active one.
    if (op === "ping" || op === "peers" || op === "edits") term.afterCommits(reply);
    else term.commit(txn, reply);
    this.secret?.served(request, txn.changes.length > 0);
  }
}

import { messageOf } from "../../packages/base/core/errors.ts";
import type { Hello } from "../../packages/base/protocol/link.ts";
import type { Clock } from "../../packages/base/system/clock.ts";
import { ignore } from "../../packages/base/system/deferred.ts";
import type { Log } from "../../packages/base/system/log.ts";
import {
  type Applicant,
  admit,
  applicantOf,
  isEntitled,
  isRevoked,
  revokedRefusal,
  takenRefusal,
} from "../auth/admission.ts";
import { acceptSecrets, Roll } from "../auth/secrets.ts";
import type { Registry } from "../journal/backend.ts";
import { Parcel } from "../link/parcel.ts";
import { BOOKKEEPING_LINGER_MS } from "../link/requests.ts";
import type { Session } from "../link/session.ts";
import { isBehind, startOver } from "../state/lineage.ts";
import { Transaction } from "../state/transaction.ts";
import { backlogFor } from "./backlog.ts";
import type { Audience } from "./connections.ts";
import type { Term } from "./term.ts";

export interface ReceptionOptions {
  term: Term;
  audience: Audience;
  clock: Clock;
  log: Log;
  registry: Pick<Registry, "knownServers" | "meet">;
  commit(txn: Transaction, lingerMs: number, done: () => void): void;
}

/** Answers the hellos of one term. */
export class Reception {
  /** The servers that have connected in this term. */
  private readonly admitted = new Set<string>();

  constructor(private readonly options: ReceptionOptions) {}

  /** Gives `session` the name in its token, or refuses it. */
  receive(session: Session, hello: Hello, space: string): void {
    const { term } = this.options;
    const { state } = term;
    const { server } = session;
    if (isRevoked(state, session)) return session.refuse(revokedRefusal(state, server));
    const applicant = applicantOf(hello, space, server);
    if (this.provesRollback(applicant)) this.startOver(server);
    const entitled = isEntitled(state, applicant);
    const rival = term.sessions.get(server)?.roll;
    if (entitled && rival) rival.challenge(() => term.admit(session, hello, space));
    else if (entitled || hello.takeOver) this.welcome(session, applicant, space);
    else this.turnAway(session, applicant);
  }

  /**
   * Putting a store back ends the term. So what a server saw after it had connected in this one, it
   * saw at another relay, such as the rehearsal of a restore.
   */
  private provesRollback({ server, hadName, seen }: Applicant): boolean {
    const { state, storeId } = this.options.term;
    return hadName && !this.admitted.has(server) && isBehind(state, storeId, seen);
  }

  /** A deposed relay also finds itself behind, but it cannot commit this. */
  private startOver(witness: string): void {
    const { term, clock, registry, log, commit } = this.options;
    const why = `${witness} has seen what the store lacks, so it was put back from an old copy`;
    for (const session of term.sessions.values()) session.end("unavailable", why);
    const txn = new Transaction(term.state, term.now(), null);
    startOver(txn, clock.randomId(), registry.knownServers());
    commit(txn, 0, () => log.warn({ why, store: term.storeId }, "starting over"));
  }

  private welcome(session: Session, applicant: Applicant, space: string): void {
    const { term, audience, clock, registry, commit } = this.options;
    const { server, secret } = applicant;
    registry.meet(server);
    // Closed first, so that no request of the last connection is served after this one's welcome.
    term.sessions.get(server)?.end("unavailable", "another home is taking over this name");
    term.sessions.set(server, session);
    this.admitted.add(server);
    const offer = (old: string, fresh: string): void => this.offerSecret(session, old, fresh);
    const giveUp = (): void => session.end("unavailable", "a newer connection took over");
    session.admitTo(term, new Roll({ clock, secret, offer, giveUp }));
    const txn = new Transaction(term.state, term.now(), server);
    admit(txn, applicant);
    const welcome = {
      type: "welcome",
      capabilities: session.capabilities,
      server,
      space,
      store: term.storeId,
      term: term.id,
    } as const;
    const backlog = backlogFor(term.state, welcome);
    commit(txn, 0, () => audience.welcome(session, backlog));
  }

  /** The home gives up its secret for this refusal, which must not come from a deposed relay. */
  private turnAway(session: Session, applicant: Applicant): void {
    const { term } = this.options;
    const refusal = takenRefusal(term.state, applicant);
    term.run(ignore).then(
      () => session.refuse(refusal),
      (error: unknown) => session.end("unavailable", messageOf(error)),
    );
  }

  private offerSecret(session: Session, old: string, fresh: string): void {
    const { term, commit } = this.options;
    const txn = new Transaction(term.state, term.now(), session.server);
    acceptSecrets(txn, session.server, [old, fresh]);
    const parcel = new Parcel({ type: "secret", secret: fresh });
    commit(txn, BOOKKEEPING_LINGER_MS, () => session.outbox.push(parcel));
  }
}

import { isJob, messageOf } from "../../packages/base/core/index.ts";
import {
  type CloseReason,
  greeting,
  type Hello,
  hello,
  LINK_PROTOCOL,
  parseJson,
  type Reached,
  scout,
  upFrame,
} from "../../packages/base/protocol/index.ts";
import type { Cancel, Emitter } from "../../packages/base/system/index.ts";
import { expired, type Verified } from "../auth/index.ts";
import type { Term, TermOptions } from "../term/index.ts";
import { SessionInbox } from "./inbox.ts";
import { Job } from "./job.ts";
import { Member } from "./member.ts";
import { Outbox, type Socket } from "./outbox.ts";

/** A server pings every few seconds, so one that is silent this long is gone. */
const SILENCE_MS = 10_000;

export interface ServingRelay {
  /** The term that is serving, if one is. */
  readonly term: Term | undefined;
  readonly began: Emitter<Term>;
  whyNotServing(): CloseReason;
}

/** One connection from a local server: its frames, its hello, and its end. */
export class Session {
  closed = false;
  readonly outbox: Outbox;
  /** Set once its token is verified. */
  member: Member | Job | undefined;
  private frames = 0;
  private heardAt: number;
  private cancelWatch: Cancel;
  /** Set for a scout. */
  private cancelScouting: Cancel | undefined;
  private readonly inbox: SessionInbox;

  constructor(
    socket: Socket,
    private readonly relay: ServingRelay,
    private readonly options: TermOptions,
  ) {
    const { clock } = options;
    this.heardAt = clock.steady();
    this.inbox = new SessionInbox(socket, (request, answered) => {
      // A server whose requests are still being worked through is not silent.
      this.heardAt = clock.steady();
      return this.closed ? undefined : this.member?.serve(request, answered);
    });
    this.outbox = new Outbox(socket, clock, {
      stamp: () => {
        const term = this.member?.hasName ? this.member.term : undefined;
        return { now: term?.now() ?? 0, batch: term?.lastBatch ?? 0 };
      },
      overflowed: () =>
        this.end("unavailable", "this server reads too slowly, and must connect again"),
      progressed: () => this.inbox.admit(),
    });
    this.cancelWatch = clock.after(SILENCE_MS / 2, () => this.watch());
  }

  receive(text: string): void {
    if (this.closed) return;
    this.heardAt = this.options.clock.steady();
    try {
      if (this.frames++ === 0) return this.greet(text);
      const { n, requests } = parseJson(upFrame, text, "the frame");
      if (n !== this.frames) throw new Error(`frame ${n} came in place of frame ${this.frames}`);
      if (!this.member?.hasName) throw new Error("a request came before the welcome");
      this.inbox.add(requests, text.length);
    } catch (error) {
      this.end("protocol", messageOf(error));
    }
  }

  end(cause: CloseReason["cause"], message: string): void {
    this.close({ cause, message });
  }

  /** Without a reason, the other end has closed it. */
  close(reason?: CloseReason): void {
    if (this.closed) return;
    this.closed = true;
    if (reason) {
      const { cause, message: why } = reason;
      this.options.log.info({ server: this.member?.server ?? "", cause, why }, "connection ended");
      this.options.metrics?.ended(cause);
    }
    this.cancelWatch();
    this.cancelScouting?.();
    this.outbox.close(reason && { type: "farewell", ...reason });
    this.member?.leave();
  }

  private greet(text: string): void {
    const { protocol } = parseJson(greeting, text, "the hello");
    if (protocol !== LINK_PROTOCOL) {
      const older = protocol < LINK_PROTOCOL ? "this local server" : "the relay";
      const versions = `this server speaks protocol ${protocol} and the relay ${LINK_PROTOCOL}`;
      return this.end("version", `${versions}: upgrade ${older}`);
    }
    const { successorOf } = parseJson(scout, text, "the hello");
    if (successorOf) return this.keepScout(successorOf);
    const said = parseJson(hello, text, "the hello");
    this.options.keys.verify(said.token).then(
      (credential) => this.enter(credential, said),
      (error: unknown) => this.refuse(messageOf(error)),
    );
  }

  /** It needs no token, as it learns no more than `/health` shows. */
  private keepScout({ term: id, batch }: Reached): void {
    const tell = (term: Term | undefined): void => {
      // A relay that has been replaced may not know it yet, but it has no later batch.
      if (!term || term.id === id || term.lastBatch <= batch) return;
      const message = "this relay has taken over";
      this.outbox.close({ type: "farewell", cause: "unavailable", message, failover: "done" });
      this.close();
    };
    this.cancelScouting = this.relay.began.on(tell);
    tell(this.relay.term);
  }

  /** A relay that is not serving may have yet to hear of a new signing key. */
  private refuse(why: string): void {
    if (this.relay.term) return this.end("token", why);
    this.end("unavailable", `this relay is not the active one, and finds that ${why}`);
  }

  private enter(credential: Verified, said: Hello): void {
    const { term } = this.relay;
    if (!term || term.isStalled) return this.close(this.relay.whyNotServing());
    const Kind = isJob(credential.server) ? Job : Member;
    this.member = new Kind(term, credential, said, this, this.options);
    this.member.admit();
  }

  private watch(): void {
    const { clock } = this.options;
    if (this.cancelScouting) return this.close();
    if (!this.member) return this.end("protocol", "no hello came in time");
    const { credential } = this.member;
    if (clock.wall() >= credential.expiresAt) return this.end("token", expired(credential).message);
    if (clock.steady() - this.heardAt > SILENCE_MS)
      return this.end("unavailable", "this server fell silent");
    this.member.advise();
    this.cancelWatch = clock.after(SILENCE_MS / 4, () => this.watch());
  }
}

import { hash } from "node:crypto";
import { asBusError, BusError, messageOf } from "../../packages/base/core/errors.ts";
import { compiled } from "../../packages/base/protocol/compiled.ts";
import {
  agreeOn,
  type Farewell,
  greeting,
  type Hello,
  hello,
  type Item,
  upFrame,
} from "../../packages/base/protocol/link.ts";
import { type RequestOf, readRequest } from "../../packages/base/protocol/link-requests.ts";
import { parseJson } from "../../packages/base/protocol/parse.ts";
import type { Credential } from "../../packages/base/protocol/token.ts";
import { LINK_PROTOCOL } from "../../packages/base/protocol/versions.ts";
import type { Cancel, Clock } from "../../packages/base/system/clock.ts";
import type { Log } from "../../packages/base/system/log.ts";
import type { Meter } from "../admin/meter.ts";
import type { Refusal } from "../auth/admission.ts";
import { requireUsableBy, retireTokens } from "../auth/rotation.ts";
import type { Roll } from "../auth/secrets.ts";
import type { Registry } from "../journal/backend.ts";
import type { Term } from "../term/term.ts";
import { Intake } from "./inbox.ts";
import { Outbox, type Socket } from "./outbox.ts";
import { refusal } from "./requests.ts";

/** A server pings every few seconds, so one that is silent this long is gone. */
const SILENCE_MS = 10_000;

export interface SessionOptions {
  clock: Clock;
  log: Log;
  registry: Pick<Registry, "noteRetired" | "publicKey">;
  meter?: Meter | undefined;
  verify(token: string): Promise<Credential>;
  /** The term that is serving, or why none is. */
  serving(): Term | string;
}

/** One connection from a local server: its hello, then its requests. */
export class Session {
  /** The name in its token, once that is verified. */
  server = "";
  connectedAt = 0;
  /** What both ends can do. The server is pushed nothing that needs any other. */
  capabilities: string[] = [];
  closed = false;
  readonly outbox: Outbox;
  /** Both are set once it has its name. */
  roll: Roll | undefined;
  private term: Term | undefined;
  private credential: Credential | undefined;
  private frames = 0;
  private heardAt: number;
  private cancelWatch: Cancel;
  private readonly intake: Intake;

  constructor(
    socket: Socket,
    private readonly options: SessionOptions,
  ) {
    const { clock } = options;
    this.heardAt = clock.steady();
    this.intake = new Intake(socket, (request, answered) => {
      // A server whose requests are still being worked through is not silent.
      this.heardAt = clock.steady();
      return this.term && !this.closed ? this.serve(this.term, request, answered) : undefined;
    });
    this.outbox = new Outbox(socket, clock, {
      stamp: () => this.term?.stamp() ?? { now: 0, batch: 0 },
      overflowed: () =>
        this.end("unavailable", "this server reads too slowly, and must connect again"),
      progressed: () => this.intake.admit(),
    });
    this.cancelWatch = clock.after(SILENCE_MS / 2, () => this.watch());
  }

  get issuedAt(): number {
    return this.credential?.issuedAt ?? 0;
  }

  get expiresAt(): number {
    return this.credential?.expiresAt ?? 0;
  }

  receive(text: string): void {
    if (this.closed) return;
    this.heardAt = this.options.clock.steady();
    let requests: unknown[];
    try {
      if (this.frames++ === 0) return this.greet(text);
      const frame = parseJson(compiled(upFrame), text, "the frame");
      if (frame.n !== this.frames) {
        throw new Error(`frame ${frame.n} came in place of frame ${this.frames}`);
      }
      requests = frame.requests;
    } catch (error) {
      return this.end("protocol", messageOf(error));
    }
    if (!this.term) return this.end("protocol", "a request came before the welcome");
    this.intake.add(requests, text.length);
  }

  pushJson(json: string): void {
    this.outbox.pushJson(json);
  }

  /** From here on, `term` serves its requests. */
  admitTo(term: Term, roll: Roll): void {
    this.term = term;
    this.roll = roll;
    this.options.log.info({ server: this.server }, "server connected");
  }

  /** Ends the connection, saying why. */
  end(cause: Farewell["cause"], message: string): void {
    this.refuse({ cause, message });
  }

  refuse(reason: Refusal): void {
    if (this.closed) return;
    const { cause, message: why } = reason;
    this.options.log.info({ server: this.server, cause, why }, "connection ended");
    this.options.meter?.ended(cause);
    this.close({ type: "farewell", ...reason });
  }

  close(farewell?: Farewell): void {
    if (this.closed) return;
    this.closed = true;
    this.cancelWatch();
    this.outbox.close(farewell);
    this.term?.forget(this);
    this.roll?.settle();
  }

  private greet(text: string): void {
    const { protocol } = parseJson(greeting, text, "the hello");
    if (protocol !== LINK_PROTOCOL) {
      const older = protocol < LINK_PROTOCOL ? "this local server" : "the relay";
      const versions = `this server speaks protocol ${protocol} and the relay ${LINK_PROTOCOL}`;
      return this.end("version", `${versions}: upgrade ${older}`);
    }
    const said = parseJson(hello, text, "the hello");
    this.options.verify(said.token).then(
      (credential) => this.enter(credential, said),
      (error: unknown) => this.end("token", messageOf(error)),
    );
  }

  private enter(credential: Credential, said: Hello): void {
    if (this.closed) return;
    this.credential = credential;
    this.server = credential.server;
    this.capabilities = agreeOn(said.capabilities);
    this.connectedAt = this.options.clock.wall();
    const term = this.options.serving();
    if (typeof term === "string") return this.end("unavailable", term);
    term.admit(this, said, hash("sha256", this.options.registry.publicKey(), "base64url"));
  }

  /** A request that is unknown or malformed is refused alone. */
  private serve(term: Term, raw: unknown, answered: () => void): Promise<void> | undefined {
    const answer = (item: Item): void => term.answerInOrder(this, item, answered);
    const refuse = (error: unknown): void => answer(refusal(asBusError(error)));
    try {
      const request = readRequest(raw);
      if (request.op === "rotate") {
        return this.rotate(term, request).then(
          () => answer({ type: "reply", value: null }),
          refuse,
        );
      }
      term.serve(this, request, answered);
    } catch (error) {
      refuse(error);
    }
    return undefined;
  }

  private async rotate(term: Term, { token, retireOlder }: RequestOf<"rotate">): Promise<void> {
    const { server, options } = this;
    const fresh = await options.verify(token).catch((error: unknown) => {
      throw new BusError("unauthorized", messageOf(error));
    });
    if (this.closed) return;
    requireUsableBy(server, fresh, term);
    this.credential = fresh;
    if (!retireOlder) return;
    await retireTokens(term, server, fresh.issuedAt - 1);
    options.registry.noteRetired(server, fresh.issuedAt - 1);
    options.log.info({ server }, "token rotated");
  }

  private watch(): void {
    const { clock } = this.options;
    if (!this.credential) return this.end("protocol", "no hello came in time");
    if (clock.wall() >= this.credential.expiresAt) {
      return this.end("token", "the token has expired");
    }
    if (clock.steady() - this.heardAt > SILENCE_MS) {
      return this.end("unavailable", "this server fell silent");
    }
    this.cancelWatch = clock.after(SILENCE_MS / 4, () => this.watch());
  }
}

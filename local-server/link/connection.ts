import { BusError, LIMITS, messageOf, oneLine } from "../../packages/base/core/index.ts";
import {
  CAPABILITIES,
  type Capability,
  type CloseReason,
  capabilityFor,
  downFrame,
  type Hello,
  type Item,
  LINK_PROTOCOL,
  LINK_REQUESTS,
  type LinkOp,
  MAIL_PER_REQUEST,
  parseJson,
  REQUESTS_PER_FRAME,
  type ReplyTo,
  type RequestOf,
  readItem,
  type UnknownItem,
} from "../../packages/base/protocol/index.ts";
import {
  Alarm,
  type Clock,
  type Instant,
  ignore,
  instant,
} from "../../packages/base/system/index.ts";
import type { Dial, RelaySocket } from "./dial.ts";
import { failureOf } from "./failure.ts";
import type { Network } from "./relay-config.ts";

const OPEN_TIMEOUT_MS = 3_000;
const ANSWER_TIMEOUT_MS = 6_000;
/** However a call waits for the relay, it ends by then, and so within its 10 s. */
export const CALL_MS = 9_500;
/** An answer that takes longer may be a sign of a failover. */
const OVERDUE_MS = 250;
/** A call that waited for a connection makes its request within this. */
const RESUME_MS = 250;
const PING_EVERY_MS = 3_000;
const CONFIRM_WITHIN_MS = 20;
/** A character takes up to three bytes. */
const FRAME_CHARS = LIMITS.frameBytes / 4;

type Answer = Extract<Item, { type: "reply" | "refusal" }>;
export type Push = Exclude<Item, Answer | { type: "farewell" | "stalled" }> | UnknownItem;

export type Introduction = Omit<Hello, "protocol" | "capabilities">;

type Phase = "opening" | "greeting" | "syncing" | "up";

/** When each item may come. */
const PHASES_OF: Record<Push["type"], Phase[]> = {
  welcome: ["greeting"],
  change: ["syncing", "up"],
  mail: ["syncing", "up"],
  synced: ["syncing"],
  secret: ["up"],
  renew: ["up"],
  standbys: ["up"],
  edits: ["up"],
  unknown: ["greeting", "syncing", "up"],
};

/** What a frame says of the relay. `sent` is when we asked for something in it, if we did. */
export interface FrameStamp {
  now: number;
  batch: number;
  sent: Instant | undefined;
}

/** A request that the relay has yet to answer. */
interface Pending {
  sent: Instant;
  reply(value: unknown): void;
  fail(error: BusError): void;
}

interface ConnectionOptions {
  dial: Dial;
  url: string;
  network: Network;
  clock: Clock;
  hello(): Introduction;
  /** Comes before a frame's items. */
  framed(stamp: FrameStamp): void;
  pushed(item: Push): void;
  /** An answer is slow to come. It is called again and again while that lasts. */
  overdue(): void;
  /** The calls that it leaves unanswered must end by `dueAt`. */
  ended(reason: CloseReason, dueAt: number): void;
  /** Something that was to follow an item threw, so what it changed cannot be trusted. */
  broke(error: unknown): void;
}

/**
 * One connection to the relay, which answers requests in the order sent. A request whose outcome is
 * unknown ends it, so there is one way to recover: connect again, and reconcile.
 */
export class Connection {
  closeReason: CloseReason | undefined;
  phase: Phase = "opening";
  private capabilities: string[] = [];
  private readonly pending: Pending[] = [];
  private readonly unsent: object[] = [];
  private readonly storedMail: number[] = [];
  private framesSent = 0;
  private framesReceived = 0;
  private lastSent: Instant;
  /** The last step towards being up, or word that the relay waits for its store. Silence counts from it. */
  private progressedAt: number;
  /** Requests that are sent before `until` may be of calls that must end by `dueAt`. */
  private resumed = { until: 0, dueAt: 0 };
  private readonly socket: RelaySocket;
  private readonly watchdog: Alarm;
  private readonly confirmer: Alarm;

  constructor(private readonly options: ConnectionOptions) {
    const { dial, url, network, clock } = options;
    this.lastSent = instant(clock);
    this.progressedAt = clock.steady();
    this.watchdog = new Alarm(clock, () => this.watch());
    this.watchdog.within(OPEN_TIMEOUT_MS);
    this.confirmer = new Alarm(clock, () => this.sendConfirmations());
    this.socket = dial(url, network, {
      opened: () => this.guard(() => this.greet()),
      received: (text) => this.guard(() => this.receive(text)),
      closed: (message) => this.guard(() => this.end({ cause: "unavailable", message })),
    });
  }

  supports(capability: Capability): boolean {
    return this.capabilities.includes(capability);
  }

  lackOf(capability: Capability): BusError {
    const lack = `the relay at ${this.options.url} does not support ${CAPABILITIES[capability]}`;
    return new BusError("unsupported", `${lack}: upgrade the relay`);
  }

  /**
   * `settle` runs in the order of the relay's events, which a promise's continuation would not. It
   * gets undefined when the request was refused, or the connection ended first.
   */
  request<Op extends LinkOp>(
    request: RequestOf<Op> & { op: Op },
    settle: (reply: ReplyTo<Op> | undefined) => void = ignore,
  ): Promise<ReplyTo<Op>> {
    const { clock, url } = this.options;
    const schema = LINK_REQUESTS[request.op].reply;
    const needs = capabilityFor(request);
    return new Promise((resolve, reject) => {
      const fail = (error: BusError): void => {
        reject(error);
        settle(undefined);
      };
      const reply = (value: unknown): void => {
        const parsed = schema.safeParse(value);
        if (!parsed.success) return this.breach(`its ${request.op} reply is not valid`);
        settle(parsed.data);
        resolve(parsed.data);
      };
      if (this.closeReason) return fail(failureOf(this.closeReason, url));
      if (needs && !this.supports(needs)) return fail(this.lackOf(needs));
      // Requests that are made together leave together, and share one reading of the clock.
      if (this.unsent.push(request) === 1) {
        this.lastSent = instant(clock);
        clock.soon(() => this.send(this.unsent.splice(0)));
        this.watchdog.within(OVERDUE_MS);
      }
      this.pending.push({ sent: this.lastSent, reply, fail });
    });
  }

  /** A call that has waited for this connection goes on now, and must end by `dueAt`. */
  resume(dueAt: number): void {
    const now = this.options.clock.steady();
    const others = now < this.resumed.until ? this.resumed.dueAt : dueAt;
    this.resumed = { until: now + RESUME_MS, dueAt: Math.min(dueAt, others) };
  }

  /** This mail is on disk. Nobody waits for the relay to hear so, so one request covers many. */
  confirm(id: number): void {
    if (this.storedMail.push(id) === 1) this.confirmer.within(CONFIRM_WITHIN_MS);
  }

  end(reason: CloseReason): void {
    if (this.closeReason) return;
    this.closeReason = reason;
    this.watchdog.stop();
    this.confirmer.stop();
    this.socket.close();
    const error = failureOf(reason, this.options.url);
    const dueAt = this.dueAt();
    try {
      for (const pending of this.pending.splice(0)) pending.fail(error);
    } finally {
      this.options.ended(reason, dueAt);
    }
  }

  /** The relay's fault ends the connection, and must not disturb local work. */
  private breach(message: string): void {
    this.end({ cause: "protocol", message });
  }

  private greet(): void {
    const { clock, hello } = this.options;
    this.phase = "greeting";
    this.lastSent = instant(clock);
    this.framesSent = 1;
    const capabilities = Object.keys(CAPABILITIES);
    this.socket.send(JSON.stringify({ protocol: LINK_PROTOCOL, capabilities, ...hello() }));
  }

  /** Sends them as one frame, or in halves if they do not fit. */
  private send(requests: object[]): void {
    if (this.closeReason) return;
    if (requests.length <= REQUESTS_PER_FRAME) {
      const frame = JSON.stringify({ n: this.framesSent + 1, requests });
      if (frame.length <= FRAME_CHARS || requests.length === 1) {
        this.framesSent++;
        return this.socket.send(frame);
      }
    }
    this.send(requests.splice(0, requests.length >> 1));
    this.send(requests);
  }

  private sendConfirmations(): void {
    while (this.storedMail.length > 0) {
      const ids = this.storedMail.splice(0, MAIL_PER_REQUEST);
      this.request({ op: "confirm", ids }).catch(ignore);
    }
  }

  private receive(text: string): void {
    let frame: { n: number; now: number; batch: number; items: (Item | UnknownItem)[] };
    try {
      const { items, ...head } = parseJson(downFrame, text, "the relay's frame");
      frame = { ...head, items: items.map(readItem) };
    } catch (error) {
      return this.breach(messageOf(error));
    }
    const { n, now, batch, items } = frame;
    if (n !== ++this.framesReceived) return this.breach("the relay's frames came out of order");
    const answered = items.some(({ type }) => type === "reply") ? this.pending[0] : undefined;
    const sent = this.phase === "greeting" ? this.lastSent : answered?.sent;
    this.options.framed({ now, batch, sent });
    if (this.phase !== "up") this.progressedAt = this.options.clock.steady();
    for (const item of items) if (!this.closeReason) this.take(item);
  }

  private take(item: Item | UnknownItem): void {
    if (item.type === "farewell") return this.end(item);
    if (item.type === "stalled") {
      this.progressedAt = this.options.clock.steady();
      return;
    }
    if (item.type === "reply" || item.type === "refusal") return this.takeAnswer(item);
    if (!PHASES_OF[item.type].includes(this.phase)) {
      return this.breach(`the relay's ${item.type} came out of turn`);
    }
    if (item.type === "welcome") {
      this.phase = "syncing";
      this.capabilities = item.capabilities;
    }
    if (item.type === "synced") this.phase = "up";
    this.options.pushed(item);
  }

  private takeAnswer(item: Answer): void {
    const [pending] = this.pending;
    if (!pending) return this.breach("the relay answered what was never asked");
    if (item.type === "reply") pending.reply(item.value);
    else
      pending.fail(new BusError(item.error.code, oneLine(item.error.message), item.error.details));
    // Only now: if that ended the connection or threw, the request fails with the others.
    this.pending.shift();
  }

  /** When the call of the oldest request must end, or else one that is made now. */
  private dueAt(): number {
    const { pending, resumed, options } = this;
    const sentAt = pending[0]?.sent.steady ?? options.clock.steady();
    return Math.min(sentAt + CALL_MS, sentAt < resumed.until ? resumed.dueAt : Infinity);
  }

  private watch(): void {
    const now = this.options.clock.steady();
    const awaited = this.phase === "up" ? this.pending[0] : undefined;
    const awaitedSince = this.phase === "up" ? (awaited?.sent.steady ?? now) : 0;
    const timeoutMs = this.phase === "opening" ? OPEN_TIMEOUT_MS : ANSWER_TIMEOUT_MS;
    const silentAt = Math.max(awaitedSince, this.progressedAt) + timeoutMs;
    const leftMs = Math.min(silentAt, awaited ? this.dueAt() : Infinity) - now;
    if (leftMs <= 0) return this.end({ cause: "unavailable", message: "it does not answer" });
    if (awaited && now - awaitedSince >= OVERDUE_MS) this.options.overdue();
    const mayPing = this.phase === "syncing" || this.phase === "up";
    if (mayPing && now - this.lastSent.steady >= PING_EVERY_MS) {
      this.request({ op: "ping" }).catch(ignore);
    }
    const pingInMs = mayPing ? this.lastSent.steady + PING_EVERY_MS - now : PING_EVERY_MS;
    this.watchdog.within(Math.min(leftMs, pingInMs, awaited ? OVERDUE_MS : Infinity));
  }

  private guard(work: () => void): void {
    try {
      if (!this.closeReason) work();
    } catch (error) {
      this.options.broke(error);
    }
  }
}

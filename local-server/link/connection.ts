import { BusError, messageOf } from "../../packages/base/core/errors.ts";
import { LIMITS } from "../../packages/base/core/limits.ts";
import { oneLine } from "../../packages/base/core/text.ts";
import { compiled } from "../../packages/base/protocol/compiled.ts";
import {
  type DownFrame,
  downFrame,
  type Forwarded,
  type Hello,
  type Item,
  type LinkOp,
  REQUESTS_PER_FRAME,
  type ReplyTo,
  type RequestOf,
  type Rotation,
} from "../../packages/base/protocol/link.ts";
import { parseJson } from "../../packages/base/protocol/parse.ts";
import { Alarm } from "../../packages/base/system/alarm.ts";
import type { Clock } from "../../packages/base/system/clock.ts";
import { type Deferred, deferred, ignore } from "../../packages/base/system/deferred.ts";
import { type Ending, failureOf } from "./ending.ts";
import { type AnyPending, Pending, type Settle } from "./pending.ts";
import { type Instant, instant } from "./relay-clock.ts";
import type { Network } from "./route.ts";
import type { Dial, Wire } from "./wire.ts";

const OPEN_TIMEOUT_MS = 3_000;
const ANSWER_TIMEOUT_MS = 6_000;
const PING_EVERY_MS = 3_000;
const CONFIRM_WITHIN_MS = 20;
/** A character takes up to three bytes. */
const FRAME_CHARS = LIMITS.frameBytes / 4;

export type Push = Extract<Item, { type: "mail" | "change" | "welcome" | "synced" | "secret" }>;

type Phase = "opening" | "greeting" | "syncing" | "up";

/** When each item may come. */
const PHASES_OF: Record<(Push | Forwarded)["type"], Phase[]> = {
  welcome: ["greeting"],
  change: ["syncing", "up"],
  mail: ["syncing", "up"],
  synced: ["syncing"],
  secret: ["up"],
  forwarded: ["up"],
};

export interface ConnectionOptions {
  dial: Dial;
  url: string;
  network: Network;
  clock: Clock;
  hello(): Hello;
  /** Comes before a frame's items. `sent` is when we asked for something in it, if we did. */
  framed(frame: DownFrame, sent: Instant | undefined): void;
  pushed(item: Push): void;
  forwarded(item: Forwarded): void;
  ended(ending: Ending): void;
  /** Something that was to follow an item threw, so what it changed cannot be trusted. */
  broke(error: unknown): void;
}

/**
 * One connection to the relay. A request whose outcome is unknown ends it, so there is one way to
 * recover: connect again, and reconcile.
 */
export class Connection {
  ending: Ending | undefined;
  private phase: Phase = "opening";
  private readonly pending: AnyPending[] = [];
  private unsent: string[] = [];
  /** What rides on the next frame, beside its requests. */
  private rider = "";
  private rotating: Deferred<void> | undefined;
  private framesSent = 0;
  private framesReceived = 0;
  private lastSent: Instant;
  /** No request is overdue before its time has passed since this. */
  private patientFrom: number;
  private storedUpTo = 0;
  private readonly confirmer: Alarm;
  private readonly wire: Wire;
  private readonly alarm: Alarm;

  constructor(private readonly options: ConnectionOptions) {
    const { dial, url, network, clock } = options;
    this.lastSent = instant(clock);
    this.patientFrom = clock.steady();
    this.alarm = new Alarm(clock, () => this.watch());
    this.alarm.within(OPEN_TIMEOUT_MS);
    this.confirmer = new Alarm(clock, () => {
      this.request({ op: "confirm", upTo: this.storedUpTo }).catch(ignore);
    });
    this.wire = dial(url, network, {
      opened: () => this.guard(() => this.greet()),
      received: (text) => this.guard(() => this.receive(text)),
      closed: (why) => this.guard(() => this.end({ cause: "unavailable", message: why })),
    });
  }

  get isUp(): boolean {
    return this.phase === "up";
  }

  get isSyncing(): boolean {
    return this.phase === "syncing";
  }

  /** `settle` runs in the order of the relay's events, which a promise's continuation would not. */
  request<Op extends LinkOp>(
    request: RequestOf<Op> & { op: Op },
    settle: Settle<Op> = ignore,
  ): Promise<ReplyTo<Op>> {
    const { clock, url } = this.options;
    return new Promise((resolve, reject) => {
      // Requests made together leave together, and share one reading of the clock.
      if (this.unsent.length === 0) this.lastSent = instant(clock);
      const pending = new Pending<Op>(request.op, this.lastSent, settle, resolve, reject);
      if (this.ending) return pending.fail(failureOf(this.ending, url));
      if (this.unsent.push(JSON.stringify(request)) === 1) clock.soon(() => this.flush());
      this.pending.push(pending);
    });
  }

  /** All mail up to `id` is on disk. Nobody waits for the relay to hear, so one request covers many. */
  confirm(id: number): void {
    this.storedUpTo = id;
    this.confirmer.within(CONFIRM_WITHIN_MS);
  }

  /** Shows the relay a new token, one at a time. A refusal leaves the connection as it was. */
  rotate(rotation: Rotation): Promise<void> {
    const rotating = deferred<void>();
    this.rotating = rotating;
    this.rider = `"rotation":${JSON.stringify(rotation)},`;
    this.request({ op: "ping" }).catch(rotating.reject);
    return rotating.promise;
  }

  end(ending: Ending): void {
    if (this.ending) return;
    this.ending = ending;
    this.alarm.stop();
    this.confirmer.stop();
    this.wire.close();
    const error = failureOf(ending, this.options.url);
    this.rotating?.reject(error);
    try {
      for (const pending of this.pending.splice(0)) pending.fail(error);
    } finally {
      this.options.ended(ending);
    }
  }

  private greet(): void {
    this.phase = "greeting";
    this.lastSent = instant(this.options.clock);
    this.framesSent = 1;
    this.wire.send(JSON.stringify(this.options.hello()));
  }

  private flush(): void {
    const requests = this.unsent;
    this.unsent = [];
    while (requests.length > 0 && !this.ending) {
      let count = 1;
      let chars = requests[0]?.length ?? 0;
      while (count < Math.min(requests.length, REQUESTS_PER_FRAME)) {
        chars += requests[count]?.length ?? 0;
        if (chars > FRAME_CHARS) break;
        count++;
      }
      this.wire.send(
        `{"n":${++this.framesSent},${this.rider}"requests":[${requests.splice(0, count).join(",")}]}`,
      );
      this.rider = "";
    }
  }

  private receive(text: string): void {
    let frame: DownFrame;
    try {
      frame = parseJson(compiled(downFrame), text, "the relay's frame");
      if (frame.n !== ++this.framesReceived) {
        throw new Error("the relay's frames came out of order");
      }
    } catch (error) {
      return this.end({ cause: "protocol", message: messageOf(error) });
    }
    const answers = frame.items.some(({ type }) => type === "reply");
    this.options.framed(
      frame,
      this.phase === "greeting" ? this.lastSent : answers ? this.pending[0]?.sent : undefined,
    );
    if (this.phase !== "up") this.patientFrom = this.options.clock.steady();
    for (const item of frame.items) if (!this.ending) this.take(item);
  }

  private take(item: Item): void {
    if (item.type === "farewell") return this.end(item);
    if (item.type === "rotated") {
      if (item.refusal === null) return this.rotating?.resolve();
      const refused = { cause: "token", message: item.refusal } as const;
      return this.rotating?.reject(failureOf(refused, this.options.url));
    }
    if (item.type === "reply" || item.type === "refusal") return this.takeAnswer(item);
    if (!PHASES_OF[item.type].includes(this.phase)) {
      return this.end({ cause: "protocol", message: `the relay's ${item.type} came out of turn` });
    }
    if (item.type === "forwarded") return this.options.forwarded(item);
    if (item.type === "welcome") this.phase = "syncing";
    if (item.type === "synced") this.phase = "up";
    this.options.pushed(item);
  }

  private takeAnswer(item: Extract<Item, { type: "reply" | "refusal" }>): void {
    const [pending] = this.pending;
    if (!pending) {
      return this.end({ cause: "protocol", message: "the relay answered what was never asked" });
    }
    if (item.type === "refusal") {
      pending.fail(new BusError(item.error.code, oneLine(item.error.message)));
    } else if (!pending.reply(item.value)) {
      // The relay's fault ends the connection, and must not disturb local work.
      return this.end({ cause: "protocol", message: `its ${pending.op} reply is not valid` });
    }
    this.pending.shift();
  }

  private watch(): void {
    const now = this.options.clock.steady();
    const awaitedSince = this.phase === "up" ? (this.pending[0]?.sent.steady ?? now) : 0;
    const timeoutMs = this.phase === "opening" ? OPEN_TIMEOUT_MS : ANSWER_TIMEOUT_MS;
    const leftMs = Math.max(awaitedSince, this.patientFrom) + timeoutMs - now;
    if (leftMs <= 0) return this.end({ cause: "unavailable", message: "it does not answer" });
    const mayPing = this.phase === "syncing" || this.phase === "up";
    if (mayPing && now - this.lastSent.steady >= PING_EVERY_MS) {
      this.request({ op: "ping" }).catch(ignore);
    }
    this.alarm.within(
      Math.min(leftMs, mayPing ? this.lastSent.steady + PING_EVERY_MS - now : PING_EVERY_MS),
    );
  }

  private guard(work: () => void): void {
    try {
      if (!this.ending) work();
    } catch (error) {
      this.options.broke(error);
    }
  }
}

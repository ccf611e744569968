import { BusError, isHoldThread, JOB_SILENCE_MS, SECOND } from "../packages/base/core/index.ts";
import { KIND_NAMES } from "../packages/base/core/messages/index.ts";
import { type Answered, failureAnswer } from "../packages/base/protocol/index.ts";
import { Alarm, type Clock, Emitter, ignore, pause } from "../packages/base/system/index.ts";
import type { Caller } from "./base/index.ts";
import type { RelayConfig } from "./link/index.ts";
import { LocalServer, type ServerOptions } from "./server.ts";

const PING_EVERY_MS = SECOND;
/** How long a call is tried again while the relay is away. A failover takes less. */
const PATIENCE_MS = 15 * SECOND;
/** The same while the relay answers. A new store's pause for jobs takes less. */
const CONNECTED_PATIENCE_MS = JOB_SILENCE_MS + 10 * SECOND;
const RETRY_MS = 250;

/** A claim that outlived its process could be neither renewed nor released. */
const OF_A_HOLD = ["claim", "heartbeat", "release", "watch"];
const SCOPED = [...OF_A_HOLD, "check", "lease"];
const SENDS = ["send", ...KIND_NAMES.filter((kind) => kind !== "ack")];
const UPKEEP = ["status", "join", "hold.end", "hook.event", "hook.guard"];

export function refusedToJobs(verb: string): BusError {
  const may = "A job can hold, check, lease and send messages";
  return new BusError(
    "forbidden",
    `${verb} is refused, because BUS_INVITE makes this a job. ${may}`,
  );
}

/**
 * The local server of one job, on a database in memory. Every claim is shared, and every thread has
 * joined. What a job may do is for the relay to enforce: the refusals here only say so sooner.
 */
export class JobServer extends LocalServer {
  /** Fires when `leftMs` has grown. */
  readonly renewed = new Emitter<void>();
  private readonly clock: Clock;
  private readonly alarm: Alarm;
  /** When the last ping was sent that the relay answered. It answers a job's only after a write. */
  private provedAt: number;

  constructor(options: ServerOptions, relay: RelayConfig) {
    super(options);
    const { link } = this.services;
    this.clock = options.clock;
    this.provedAt = this.clock.uptime();
    this.alarm = new Alarm(this.clock, () => this.keepInTouch());
    this.alarm.within(PING_EVERY_MS);
    link.changed.on(() => this.ping());
    link.adopt(relay);
  }

  override async call(operation: string, given: unknown, caller: Caller): Promise<Answered> {
    const refusal = refusalOf(operation, given, caller);
    if (refusal) return { answer: failureAnswer(refusal) };
    const input = SCOPED.includes(operation) ? Object.assign({}, given, { shared: true }) : given;
    if (caller.thread) this.services.threads.update(caller.thread, { description: "a job" });
    for (const since = this.clock.uptime(); ; await pause(this.clock, RETRY_MS)) {
      const answered = await super.call(operation, input, caller);
      const { answer } = answered;
      if (answer.ok || !["unavailable", "unauthorized", "blind"].includes(answer.error.code)) {
        return answered;
      }
      const { state, trouble } = this.services.link;
      if (state === "refused") {
        const remedy = "Make another invite with: bus relay invite NAME --jobs";
        const why = `the relay refused this job: ${trouble?.message}. ${remedy}`;
        return { answer: failureAnswer(new BusError(answer.error.code, why)) };
      }
      const patienceMs = state === "connected" ? CONNECTED_PATIENCE_MS : PATIENCE_MS;
      const isOver = this.clock.uptime() - since >= patienceMs || this.isCutOff();
      if (isOver || caller.signal().aborted) return answered;
    }
  }

  override close(): void {
    // It is unset if the server could not start.
    this.alarm?.stop();
    super.close();
  }

  /** How long it may count on its claims, if it hears no more of the relay. */
  leftMs(): number {
    return this.provedAt + JOB_SILENCE_MS - this.clock.uptime();
  }

  private isCutOff(): boolean {
    return this.leftMs() <= 0;
  }

  private ping(): void {
    const sentAt = this.clock.uptime();
    this.services.link.up?.request({ op: "ping" }).then(() => {
      this.provedAt = sentAt;
      this.renewed.emit();
    }, ignore);
  }

  /** A store that replaces the relay's waits for a job only so long, and may then grant its claims. */
  private keepInTouch(): void {
    const { link, shared, log } = this.services;
    for (const holding of this.isCutOff() ? [...shared.own.table.holdings.values()] : []) {
      log.warn(
        { resource: holding.spelled },
        "the relay has been away too long for a job to keep its claim",
      );
      shared.own.end(holding, "vanished");
    }
    // No grant can reach it any more, as when its invite has expired.
    for (const waiter of link.state === "refused" ? [...shared.own.table.waiters.values()] : []) {
      shared.own.dequeue(waiter, "vanished");
    }
    this.ping();
    this.alarm.within(PING_EVERY_MS);
  }
}

function refusalOf(operation: string, input: unknown, { thread }: Caller): BusError | undefined {
  const isKnown = [SCOPED, SENDS, UPKEEP].some((names) => names.includes(operation));
  const needsHold = OF_A_HOLD.includes(operation) && !isHoldThread(thread ?? "");
  if (!isKnown || needsHold) return refusedToJobs(operation.replaceAll(".", " "));
  const { local, resource }: { local?: unknown; resource?: unknown } = Object(input);
  if (local) return refusedToJobs("--local, which would keep nobody out,");
  return /^\s*task:.*@/i.test(String(resource)) ? refusedToJobs("a board's task") : undefined;
}

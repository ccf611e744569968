import { BusError, messageOf } from "../packages/base/core/errors.ts";
import type { Credential } from "../packages/base/protocol/token.ts";
import { type Clock, pause } from "../packages/base/system/clock.ts";
import { ignore } from "../packages/base/system/deferred.ts";
import type { Log } from "../packages/base/system/log.ts";
import { rosterOfActive, takeBriefing } from "./admin/briefing.ts";
import type { Meter } from "./admin/meter.ts";
import { answerAdmin } from "./admin/requests.ts";
import { roster } from "./admin/roster.ts";
import type { Backend, Registry } from "./journal/backend.ts";
import { BATCH_BYTES } from "./journal/journal.ts";
import { recover } from "./journal/recover.ts";
import { UnreadableStore } from "./journal/store.ts";
import type { Socket } from "./link/outbox.ts";
import { Session } from "./link/session.ts";
import { unheardRevocations } from "./state/membership.ts";
import { Term } from "./term/term.ts";

const PROBE_EVERY_MS = 250;
const SILENT_PROBES = 3;
const PROBES_PER_BRIEFING = 4;
const RETRY_MS = 250;

export interface RelayOptions {
  clock: Clock;
  log: Log;
  registry: Registry;
  /** A `BusError` from here is a fault of the set-up, and stops the relay. */
  connect(): Promise<Backend>;
  verify(token: string): Promise<Credential>;
  /** Called whenever the relay becomes the active one, or a standby. */
  ready(): void;
  batchBytes?: number;
  meter?: Meter;
}

export type Role = "active" | "standby" | "unavailable";

/** Stands by while another relay answers, takes over when none does, and does so until stopped. */
export class Relay {
  role: Role = "unavailable";
  term: Term | undefined;
  backend: Backend | undefined;
  /** Settles when the relay has stopped. Rejects if it cannot go on. */
  readonly stopped: Promise<void>;
  private trouble = "it is starting";
  private stopping = false;

  constructor(private readonly options: RelayOptions) {
    this.stopped = this.run();
  }

  accept(socket: Socket): Session {
    const { clock, log, verify, registry, meter } = this.options;
    return new Session(socket, {
      clock,
      log,
      verify,
      registry,
      meter,
      serving: () => this.serving(),
    });
  }

  /** The term that is serving, or why none is. */
  serving(): Term | string {
    if (this.stopping) return "the relay is stopping";
    if (this.role === "active" && this.term) return this.term;
    return this.role === "standby"
      ? "this relay is a standby"
      : `the relay cannot reach its store: ${this.trouble}`;
  }

  async stop(): Promise<void> {
    this.stopping = true;
    await this.term?.drain("the relay is stopping");
    await this.backend?.close();
    await this.stopped.catch(() => undefined);
  }

  private async run(): Promise<void> {
    const { clock, log, connect } = this.options;
    while (!this.stopping) {
      let why: string;
      try {
        this.backend = await connect();
        await this.standBy(this.backend);
        why = this.stopping ? "the relay is stopping" : await this.lead(this.backend);
      } catch (error) {
        if (
          error instanceof UnreadableStore ||
          (error instanceof BusError && error.code !== "unavailable")
        ) {
          throw error;
        }
        why = messageOf(error);
      } finally {
        this.role = "unavailable";
        this.term?.end("the relay lost its store");
        this.term = undefined;
        await this.backend?.close();
        this.backend = undefined;
      }
      if (this.stopping) return;
      if (why !== this.trouble) log.warn({ why }, "not serving");
      this.trouble = why;
      await pause(clock, RETRY_MS);
    }
  }

  private async standBy(backend: Backend): Promise<void> {
    for (let silent = 0, probes = 0; silent < SILENT_PROBES && !this.stopping; ) {
      const answer = await backend.probe();
      if (answer === "nobody") break;
      silent = answer === "silent" ? silent + 1 : 0;
      if (answer === "active") {
        if (probes++ % PROBES_PER_BRIEFING === 0) this.askForBriefing(backend);
        this.become("standby");
      }
      await pause(this.options.clock, PROBE_EVERY_MS);
    }
  }

  /** Not awaited, since a relay that freezes meanwhile must not delay the takeover. */
  private askForBriefing(backend: Backend): void {
    const { registry, log } = this.options;
    rosterOfActive(backend, registry)
      .then((rows) => takeBriefing(registry, rows), ignore)
      .catch((error: unknown) => log.warn({ why: messageOf(error) }, "cannot note the servers"));
  }

  /** Serves for one term, and returns why it ended. */
  private async lead(backend: Backend): Promise<string> {
    const { clock, log, registry, meter, batchBytes = BATCH_BYTES } = this.options;
    const store = await backend.openStore(registry.knownServers());
    const nearer = await backend.connectNearer(store);
    if (nearer) {
      this.backend = nearer;
      await backend.close();
      return this.lead(nearer);
    }
    const recovered = await recover(store, clock);
    if (this.stopping) return "the relay is stopping";
    const term = new Term({
      store,
      clock,
      recovered,
      batchBytes,
      meter,
      registry,
      log,
    });
    this.term = term;
    backend.closed.then((why) => term.end(why));
    if (await term.won) {
      const unheard = unheardRevocations(registry, term.state);
      await Promise.all(unheard.map((revocation) => term.revoke(revocation)));
      takeBriefing(registry, roster(term));
      backend.announce((request) => answerAdmin({ term, registry, log }, request));
      this.become("active");
    }
    const why = await term.ended;
    this.role = "unavailable";
    return why;
  }

  private become(role: "active" | "standby"): void {
    if (this.role === role) return;
    this.role = role;
    this.trouble = "it is taking over";
    this.options.log.info({ role, store: this.term?.storeId }, "role changed");
    this.options.ready();
  }
}

import { BusError, messageOf } from "../packages/base/core/index.ts";
import type { CloseReason } from "../packages/base/protocol/index.ts";
import { Emitter, ignore, pause } from "../packages/base/system/index.ts";
import {
  answerAdmin,
  listServers,
  noteServers,
  settleKeys,
  syncWithActive,
} from "./admin/index.ts";
import { type Backend, type Recovered, recover, reopen, UnreadableStore } from "./journal/index.ts";
import { Session, type Socket } from "./link/index.ts";
import { Prober } from "./prober.ts";
import { unheardRevocations } from "./state/index.ts";
import { Term, type TermOptions } from "./term/index.ts";

const SYNC_EVERY_MS = 1_000;
/** A relay that has been without its store for longer no longer tells servers to wait. */
const FAILOVER_MS = 10_000;
const RETRY_MS = 250;
const STOPPING = "the relay is stopping";
const OTHER_KEY =
  "the active relay has another signing key, so this one would refuse its tokens. Copy its signing-key.pem into";

export interface RelayOptions extends TermOptions {
  /** A `BusError` from here is a fault of the set-up, and stops the relay. */
  connect(): Promise<Backend>;
  /** Where servers reach this relay. It is asked only once the relay runs. */
  urls(): string[];
  /** Called, once or more, when the relay serves or is fit to take over. */
  ready(): void;
}

type Role = "active" | "standby" | "unavailable";

/** Stands by while another relay answers, takes over when none does, and does so until stopped. */
export class Relay {
  role: Role = "unavailable";
  /** The term that is serving, if one is. */
  term: Term | undefined;
  readonly began = new Emitter<Term>();
  backend: Backend | undefined;
  private running: Promise<void> | undefined;
  private trouble = "it is starting";
  private stopping = false;
  /** When it last stopped being active or a standby, or else when it started. */
  private unavailableSince: number;

  constructor(private readonly options: RelayOptions) {
    this.unavailableSince = options.clock.steady();
  }

  /** Resolves when the relay has been stopped, and rejects if it cannot go on. */
  run(): Promise<void> {
    this.running ??= this.keepTrying();
    return this.running;
  }

  accept(socket: Socket): Session {
    return new Session(socket, this, this.options);
  }

  async stop(): Promise<void> {
    const { term } = this;
    this.stopping = true;
    this.term = undefined;
    await term?.drain(STOPPING);
    await this.backend?.close();
    await this.running?.catch(ignore);
  }

  whyNotServing(): CloseReason {
    const cause = "unavailable";
    if (this.stopping) return { cause, message: STOPPING };
    if (this.role === "standby") {
      return { cause, message: "this relay is a standby", failover: "expected" };
    }
    const message = `the relay cannot reach its store: ${this.term ? "it takes no writes" : this.trouble}`;
    const isRecent = this.term || this.options.clock.steady() < this.unavailableSince + FAILOVER_MS;
    return { cause, message, failover: isRecent ? "expected" : undefined };
  }

  private async keepTrying(): Promise<void> {
    const { clock, log, connect } = this.options;
    while (!this.stopping) {
      let why: string;
      try {
        this.backend = await connect();
        const recovered = await this.standBy(this.backend);
        why = this.stopping ? STOPPING : await this.lead(this.backend, recovered);
      } catch (error) {
        if (isFatal(error)) throw error;
        why = messageOf(error);
      } finally {
        if (this.role !== "unavailable") this.unavailableSince = clock.steady();
        this.role = "unavailable";
        await this.backend?.close();
        this.backend = undefined;
      }
      if (this.stopping) return;
      if (why !== this.trouble) log.warn({ why }, "not serving");
      this.trouble = why;
      await pause(clock, RETRY_MS);
    }
  }

  /** Returns what the store has, once no relay is active. */
  private async standBy(backend: Backend): Promise<Recovered> {
    const { clock, log, registry, urls, ready } = this.options;
    let hasSynced = false;
    let syncAt = 0;
    const sync = async (): Promise<void> => {
      hasSynced = (await syncWithActive(backend, this.options, urls())) || hasSynced;
      if (!hasSynced) throw new BusError("conflict", `${OTHER_KEY} ${registry.path}`);
      ready();
    };
    const failed = (error: unknown): void => {
      if (isFatal(error) && !hasSynced) prober.fail(error);
      else if (!(error instanceof BusError))
        log.warn({ why: messageOf(error) }, "cannot note the servers");
    };

    const prober: Prober = new Prober(backend, clock, () => {
      if (this.stopping) return prober.fail(new Error(STOPPING));
      this.become("standby");
      if (clock.steady() < syncAt) return;
      syncAt = clock.steady() + SYNC_EVERY_MS;
      // Not awaited, since a relay that freezes meanwhile must not delay the takeover.
      sync().catch(failed);
    });
    try {
      for (;;) {
        // Loading starts at the first doubt, so that it is done by the time that a takeover is due.
        await prober.silence();
        if (this.stopping) throw new Error(STOPPING);
        const recovered = await recover(await backend.openStore(registry.knownServers()), clock);
        // A relay that answers by now keeps its term. So the larger the state, the longer it may pause.
        if (await prober.isVacant()) return recovered;
      }
    } finally {
      prober.stop();
    }
  }

  /** Serves for one term, and returns why it ended. */
  private async lead(backend: Backend, loaded: Recovered): Promise<string> {
    const { clock, log, registry, keys, urls, ready } = this.options;
    const recovered = await reopen(loaded, clock);
    if (this.stopping) return STOPPING;
    const term = new Term(loaded.store, recovered, this.options);
    backend.closed.then((why) => term.end(why));
    try {
      await term.begin();
      await settleKeys(term, keys);
      const unheard = unheardRevocations(registry.revocations(), term.state);
      await Promise.all(unheard.map((revocation) => term.revoke(revocation)));
      noteServers(registry, listServers(term));
      term.jobs.check();
      if (this.stopping) return STOPPING;
      backend.announce((request) =>
        answerAdmin(request, { term, registry, keys, urls: urls(), log }),
      );
      this.term = term;
      this.become("active");
      this.began.emit(term);
      ready();
      return await term.ended;
    } finally {
      this.term = undefined;
      term.end("the relay lost its store");
    }
  }

  private become(role: Role): void {
    if (this.role === role) return;
    this.role = role;
    this.trouble = "it is taking over";
    this.options.log.info({ role, store: this.term?.storeId }, "role changed");
  }
}

/** Trying again would not help. */
function isFatal(error: unknown): boolean {
  return error instanceof BusError
    ? error.code !== "unavailable"
    : error instanceof UnreadableStore;
}

import { BusError, messageOf } from "../packages/base/core/index.ts";
import { ignore, pause } from "../packages/base/system/index.ts";
import {
  answerAdmin,
  listServers,
  noteServers,
  settleKeys,
  syncWithActive,
} from "./admin/index.ts";
import { type Backend, recover, reopen, UnreadableStore } from "./journal/index.ts";
import { Session, type Socket } from "./link/index.ts";
import { unheardRevocations } from "./state/index.ts";
import { Term, type TermOptions } from "./term/index.ts";

const PROBE_EVERY_MS = 250;
const SILENT_PROBES = 3;
const PROBES_PER_SYNC = 4;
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
  backend: Backend | undefined;
  private running: Promise<void> | undefined;
  private trouble = "it is starting";
  private stopping = false;

  constructor(private readonly options: RelayOptions) {}

  /** Resolves when the relay has been stopped, and rejects if it cannot go on. */
  run(): Promise<void> {
    this.running ??= this.keepTrying();
    return this.running;
  }

  accept(socket: Socket): Session {
    return new Session(socket, () => this.term ?? this.whyNotServing(), this.options);
  }

  async stop(): Promise<void> {
    const { term } = this;
    this.stopping = true;
    this.term = undefined;
    await term?.drain(STOPPING);
    await this.backend?.close();
    await this.running?.catch(ignore);
  }

  private whyNotServing(): string {
    if (this.stopping) return STOPPING;
    if (this.role === "standby") return "this relay is a standby";
    return `the relay cannot reach its store: ${this.trouble}`;
  }

  private async keepTrying(): Promise<void> {
    const { clock, log, connect } = this.options;
    while (!this.stopping) {
      let why: string;
      try {
        this.backend = await connect();
        await this.standBy(this.backend);
        why = this.stopping ? STOPPING : await this.lead(this.backend);
      } catch (error) {
        if (isFatal(error)) throw error;
        why = messageOf(error);
      } finally {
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

  /** Returns once no relay is active. */
  private async standBy(backend: Backend): Promise<void> {
    const { clock, log, registry, urls, ready } = this.options;
    let hasSynced = false;
    let fatal: unknown;
    const sync = async (): Promise<void> => {
      hasSynced = (await syncWithActive(backend, this.options, urls())) || hasSynced;
      if (!hasSynced) throw new BusError("conflict", `${OTHER_KEY} ${registry.path}`);
      ready();
    };
    const failed = (error: unknown): void => {
      if (isFatal(error) && !hasSynced) fatal = error;
      else if (!(error instanceof BusError))
        log.warn({ why: messageOf(error) }, "cannot note the servers");
    };

    for (let silent = 0, probes = 0; silent < SILENT_PROBES && !this.stopping; ) {
      const answer = await backend.probe();
      if (fatal) throw fatal;
      if (answer === "nobody") break;
      silent = answer === "silent" ? silent + 1 : 0;
      if (answer === "active") {
        // Not awaited, since a relay that freezes meanwhile must not delay the takeover.
        if (probes++ % PROBES_PER_SYNC === 0) sync().catch(failed);
        this.become("standby");
      }
      await pause(clock, PROBE_EVERY_MS);
    }
  }

  /** Serves for one term, and returns why it ended. */
  private async lead(backend: Backend): Promise<string> {
    const { clock, log, registry, keys, urls, ready } = this.options;
    const store = await backend.openStore(registry.knownServers());
    const recovered = await reopen(await recover(store, clock), clock);
    if (this.stopping) return STOPPING;
    const term = new Term(store, recovered, this.options);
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

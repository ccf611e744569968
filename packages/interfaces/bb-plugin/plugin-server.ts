import { AsyncLocalStorage } from "node:async_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import type { CallerFiles, Services } from "../../../local-server/index.ts";
import type { Handover } from "../../base/protocol/index.ts";
import { ignore } from "../../base/system/index.ts";
import type { ServedHome } from "../home/index.ts";
import type { Perform } from "../tools/index.ts";
import type { CallContext } from "./api.ts";
import { PROGRAM } from "./host.ts";

/** bb gives a service 5 s to stop. Winding down may need 3 of them, for the home's socket. */
const FINISH_MS = 1_500;

function briefly(work: Promise<unknown>): Promise<unknown> {
  return Promise.race([work, sleep(FINISH_MS, undefined, { ref: false })]);
}

/** bb does not say when an answer has been read, so it counts as read if its caller still waits. */
export async function handOver(
  handover: Handover | undefined,
  { signal }: CallContext,
  count?: number,
): Promise<void> {
  if (signal?.aborted) handover?.abandoned();
  else await handover?.written(count);
}

/** Errs only toward yes. Finding a caller's files takes two requests to bb, which most calls can spare. */
function mayNameFile(input: Record<string, unknown>): boolean {
  return /(?:file|paths)":|path:/i.test(JSON.stringify(input));
}

/** The local server as bb's handlers call it, for as long as bb serves one home. */
export class PluginServer {
  private readonly closing = new AbortController();
  private readonly underWay = new Set<Promise<unknown>>();
  /** bb restarts a service for an exception in its async context. Anywhere else, one ends bb. */
  private readonly inService = AsyncLocalStorage.snapshot();

  constructor(
    readonly served: ServedHome,
    readonly filesOf: (context: CallContext) => Promise<CallerFiles>,
  ) {}

  get services(): Services {
    return this.served.server.services;
  }

  /** Runs work for one of bb's handlers. `close` waits for it. */
  run<T>(work: () => T | Promise<T>): Promise<T> {
    const running = this.inService(async () => work());
    this.underWay.add(running);
    running.catch(ignore).finally(() => this.underWay.delete(running));
    return running;
  }

  /** An event is only a hint. What counts is what bb says of the thread when it is asked. */
  async lookAgain(thread: string): Promise<void> {
    this.services.courier?.wake(thread);
    await this.services.hostWatch?.check(thread);
  }

  async performerFor(context: CallContext): Promise<Perform> {
    const thread = context.threadId || null;
    const { threads, hostWatch } = this.services;
    // A caller may be new to us, or back from the archive.
    const isKnown = thread === null || (threads.get(thread)?.hosted && threads.isActive(thread));
    if (!isKnown) await hostWatch?.check(thread);
    const signals = [this.closing.signal, context.signal ?? []].flat();
    const signal = (): AbortSignal => AbortSignal.any(signals);
    return async (operation, input) => {
      const files = mayNameFile(input) ? await this.filesOf(context) : null;
      return this.served.server.call(operation, input, { thread, program: PROGRAM, files, signal });
    };
  }

  /**
   * Does the slow part of stopping, and waits for a moment with no call under way, while `run` still
   * works. bb sends calls to this instance until it has stopped, and starts the next only once they
   * are answered. So a call can be served here or refused, but cannot wait for the next.
   */
  async windDown(): Promise<void> {
    await Promise.all([this.served.drain(), briefly(this.finish())]);
  }

  async close(): Promise<void> {
    await briefly(this.finish());
    await this.served.close();
  }

  /** A wake that bb has taken must be recorded before the next instance could send it again. */
  private async finish(): Promise<void> {
    this.closing.abort();
    void this.run(() => this.services.courier?.finish());
    while (this.underWay.size > 0) await Promise.allSettled(this.underWay);
  }
}

import { AsyncLocalStorage } from "node:async_hooks";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import type { Caller } from "../../../local-server/base/call.ts";
import { dialInBb } from "../../../local-server/link/dial.ts";
import type { Identity, Services } from "../../../local-server/services.ts";
import manifest from "../../../package.json" with { type: "json" };
import { messageOf } from "../../base/core/errors.ts";
import { timestamp } from "../../base/core/text.ts";
import type { Handover } from "../../base/protocol/operation.ts";
import { ignore } from "../../base/system/deferred.ts";
import type { Log } from "../../base/system/log.ts";
import { type ServedHome, serveHome } from "../home/serve-home.ts";
import { HttpService } from "../http/service.ts";
import type { Perform } from "../mcp/run.ts";
import { answerOf, type BbApi, type CallContext, NeedsConfiguration } from "./api.ts";
import { importEarlierPlugin } from "./earlier/import.ts";
import { BbHost, PROGRAM } from "./host.ts";
import { Machines } from "./machines.ts";
import { hostIdOf, takeOwnHome } from "./ownership.ts";
import { Senders } from "./senders.ts";
import { badHome, homeOf, type PluginSettings } from "./settings.ts";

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

function identityOf(home: string): Identity {
  const build = {
    rev: null,
    dirty: false,
    sourceDir: import.meta.dirname ?? "bb",
    loadedAt: timestamp(Date.now()),
    why: "bb keeps no git history of a plugin. See: bb plugin list",
  };
  return { home, version: manifest.version, build };
}

/** The time for which bb serves one home. */
export class Tenure {
  private readonly closing = new AbortController();
  private readonly underWay = new Set<Promise<unknown>>();
  /** bb restarts a service for an exception in its async context. Anywhere else, one ends bb. */
  private readonly inService = AsyncLocalStorage.snapshot();

  private constructor(
    private readonly served: ServedHome,
    private readonly machines: Machines,
  ) {}

  static async open(
    bb: BbApi,
    log: Log,
    settings: PluginSettings,
    signal: AbortSignal,
  ): Promise<Tenure> {
    const home = homeOf(settings);
    if (home === undefined) throw new NeedsConfiguration(badHome(settings));
    const { dataDir } = await answerOf(z.object({ dataDir: z.string() }), bb.sdk.system.config());
    const hostId = await hostIdOf(bb, dataDir);
    const lock = await takeOwnHome(home, dataDir, signal);
    const folder = join(dataDir, "plugins", bb.pluginId);
    try {
      await importEarlierPlugin({ folder, home, hostId, settings, log, signal });
    } catch (error) {
      if (signal.aborted) {
        lock.release();
        throw error;
      }
      bb.status.needsConfiguration(
        `the import of the earlier plugin's files in ${folder} stopped: ${messageOf(error)}. ` +
          "Repair that and reload, and it goes on. To do without the rest, move them away",
      );
    }
    const served = await serveHome({
      lock,
      log,
      identity: identityOf(home),
      dial: dialInBb,
      http: new HttpService(),
      host: new BbHost(hostId, bb, new Senders(bb, log)),
      makeWay: (): boolean => false,
      stop: (): string => `bb serves this home. To stop that: bb plugin disable ${bb.pluginId}`,
    }).catch((cause: unknown) => {
      throw new Error(`cannot serve the home ${home}: ${messageOf(cause)}`, { cause });
    });
    return new Tenure(served, new Machines(bb, dataDir));
  }

  /** Aborts when the home has lost its files. */
  get lost(): AbortSignal {
    return this.served.lost;
  }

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

  async performerFor(context: CallContext): Promise<Perform> {
    const thread = context.threadId || null;
    if (thread !== null) await this.meet(thread);
    const signals = [this.closing.signal, ...(context.signal ? [context.signal] : [])];
    const signal = (): AbortSignal => AbortSignal.any(signals);
    return async (operation, input) => {
      const files = mayNameFile(input) ? await this.machines.filesOf(context) : null;
      const caller: Caller = { thread, program: PROGRAM, files, signal };
      return this.served.server.call(operation, input, caller);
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

  /** A caller may be new to us, or back from the archive. */
  private async meet(name: string): Promise<void> {
    const { threads, hostWatch } = this.services;
    if (!threads.get(name)?.hosted || !threads.isActive(name)) await hostWatch?.check(name);
  }
}

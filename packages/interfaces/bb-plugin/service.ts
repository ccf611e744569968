import { once } from "node:events";
import { attempt, BusError, messageOf, printableJson } from "../../base/core/index.ts";
import { deferred, type Log } from "../../base/system/index.ts";
import { answerOf, type BbApi } from "./api.ts";
import { openHome } from "./open-home.ts";
import type { PluginServer } from "./plugin-server.ts";
import { followPrompts } from "./prompts.ts";
import {
  applySettings,
  homeOf,
  type PluginSettings,
  pluginSettings,
  SETTING_DESCRIPTORS,
} from "./settings.ts";

const STOPPING = "is stopping or reloading, so nothing was done. Run this again";

function logTo(bb: BbApi): Log {
  // Work that outlives a reload finds `bb` stale, and has nowhere left to report.
  const at =
    (level: keyof Log): Log["info"] =>
    (facts, message) =>
      attempt(() => bb.log[level](`${message} ${printableJson(facts)}`));
  return { info: at("info"), warn: at("warn"), error: at("error") };
}

/**
 * The plugin's one background service: it serves the home, and follows bb's settings. Until bb
 * starts it, it opens nothing, because the instance that it replaces is still alive.
 */
export class Service {
  /** For those of bb's questions that cannot wait. Undefined while no home is served. */
  current: PluginServer | undefined;
  private serving = deferred<PluginServer>();
  /** Why no home will be served until the next `run`. */
  private refusal: BusError | undefined;
  private hasFailed = false;
  /** Resolves when the settings change. */
  private changed = deferred();
  private readonly settings: ReturnType<BbApi["settings"]["define"]>;
  private readonly log: Log;

  constructor(private readonly bb: BbApi) {
    this.log = logTo(bb);
    this.settings = bb.settings.define(SETTING_DESCRIPTORS);
    this.settings.onChange(() => this.changed.resolve());
  }

  /** Runs `work` once the home is served. Rejects, having done nothing, when it cannot be. */
  async use<T>(work: (server: PluginServer) => T | Promise<T>): Promise<T> {
    if (this.refusal) throw this.refusal;
    const server = await this.serving.promise;
    return server.run(() => work(server));
  }

  async run(signal: AbortSignal): Promise<void> {
    this.refusal = undefined;
    try {
      while (!signal.aborted) await this.serve(signal);
    } catch (error) {
      if (signal.aborted) return;
      // By itself, bb tells of a service's failure only in the log of its server.
      const why = `could not start: ${messageOf(error)}`;
      this.hasFailed = true;
      this.log.error({ why: messageOf(error) }, "could not start");
      this.bb.status.needsConfiguration(why);
      this.refuse(why);
      throw error;
    } finally {
      if (signal.aborted) this.refuse(STOPPING);
    }
  }

  /** Serves one home, until the settings name another or it is deleted. */
  private async serve(signal: AbortSignal): Promise<void> {
    let settings = await this.latestSettings();
    const server = await openHome(this.bb, this.log, settings, signal);
    const ending = AbortSignal.any([signal, server.served.lost]);
    const ended = once(ending, "abort");
    const unsubscribe = followPrompts(this.bb, server);
    try {
      const { home } = server.services.identity;
      while (!ending.aborted && (homeOf(settings) ?? home) === home) {
        await Promise.race([this.apply(settings, server), ended]);
        this.current = server;
        this.serving.resolve(server);
        await Promise.race([this.changed.promise, ended]);
        settings = await this.latestSettings();
      }
      if (signal.aborted) {
        await server.windDown();
        this.refuse(STOPPING);
      } else this.serving = deferred();
    } finally {
      this.current = undefined;
      unsubscribe();
      await server.close();
    }
  }

  private async apply(settings: PluginSettings, { services }: PluginServer): Promise<void> {
    const problems = await applySettings(settings, services);
    // bb shows a status until the next load, and has no call that clears it.
    if (this.hasFailed)
      problems.push("running again after a failure. Clear this: bb plugin reload bus");
    if (problems.length > 0) this.bb.status.needsConfiguration(problems.join(". "));
  }

  private latestSettings(): Promise<PluginSettings> {
    this.changed = deferred();
    return answerOf(pluginSettings, this.settings.get());
  }

  /** Refuses the calls that wait for a home, and all that come until the next `run`. */
  private refuse(why: string): void {
    this.refusal = new BusError("internal", `the bus plugin ${why}`);
    this.serving.reject(this.refusal);
    this.serving = deferred();
  }
}

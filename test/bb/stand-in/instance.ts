import { AsyncLocalStorage, createHook } from "node:async_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import type { Version } from "./threads.ts";

const STOP_MS = 5_000;
const EVENTS = {
  "0.39": /^thread\.(created|active|idle|failed|archived|deleted)$/,
  "0.46": /^thread\.(created|active|idle|failed|archived|unarchived|deleted)$/,
};
const word = z.string().regex(/^[a-z0-9-]+$/);
const line = z.string().min(1);

const command = z.strictObject({
  name: word,
  summary: line,
  commands: z.array(z.strictObject({ name: word, summary: line, usage: line })),
  rendersHelp: z.boolean().optional(),
  run: z.any(),
});
const tool = z.strictObject({
  name: z.string().regex(/^[\w-]+$/),
  description: line,
  // bb refuses a recursive schema.
  parameters: z
    .looseObject({ type: z.literal("object") })
    .refine((schema) => !JSON.stringify(schema).includes('"$ref"')),
  execute: z.any(),
});
const mentionProvider = z.strictObject({
  id: z.string().regex(/^[\w-]+$/),
  label: line,
  search: z.any(),
  resolve: z.any(),
});
const descriptors = z.record(
  z.string(),
  z.strictObject({
    type: z.literal("string"),
    label: line,
    description: line.optional(),
    secret: z.boolean().optional(),
  }),
);

/** What outlives one instance of the plugin. */
export interface Surroundings {
  version: Version;
  sdk: object;
  settings: Record<string, string>;
  kv: Map<string, string>;
  /** What `bb plugin logs` shows. A service's crash is not among it. */
  logs: string[];
  /** Each way in which the plugin broke bb's rules. */
  violations: string[];
}

/** The service whose async context this is. An exception outside any ends bb. */
export const runningService = new AsyncLocalStorage<string>();

/** One load of the plugin, from its factory to its disposal. */
export class Instance {
  command: z.infer<typeof command> | undefined;
  needsConfiguration: string | null = null;
  readonly tools: z.infer<typeof tool>[] = [];
  readonly mentionProviders: z.infer<typeof mentionProvider>[] = [];
  selectTools: (() => unknown) | undefined;
  readonly handlers: [string, (payload: unknown) => unknown][] = [];
  readonly settingListeners: (() => void)[] = [];
  private stale = false;
  private readonly services = new Map<string, (signal: AbortSignal) => Promise<void>>();
  readonly stopping = new AbortController();
  private readonly running: Promise<void>[] = [];
  private readonly invocations = new Set<Promise<unknown>>();

  constructor(private readonly around: Surroundings) {}

  /** bb may throw a candidate away without disposing of it, so a factory must start nothing. */
  async runFactory(factory: (bb: unknown) => unknown) {
    const hook = createHook({
      init: (_id, type) =>
        type === "PROMISE" || this.around.violations.push(`the factory started a ${type}`),
    }).enable();
    const done = factory(this.api());
    hook.disable();
    await done;
  }

  startServices() {
    const { signal } = this.stopping;
    const keepRunning = async (name: string, start: (signal: AbortSignal) => Promise<void>) => {
      for (let backoffMs = 1_000; !signal.aborted; backoffMs *= 2) {
        try {
          return await runningService.run(name, () => start(AbortSignal.any([signal])));
        } catch (error) {
          if (error instanceof Error && error.name === "NeedsConfigurationError") {
            this.needsConfiguration = error.message;
            return;
          }
          await sleep(backoffMs, undefined, { signal }).catch(() => undefined);
        }
      }
    };
    for (const [name, start] of this.services) this.running.push(keepRunning(name, start));
  }

  invoke<T>(handler: () => T | Promise<T>) {
    const invocation = Promise.resolve().then(handler);
    this.invocations.add(invocation);
    return invocation.finally(() => this.invocations.delete(invocation));
  }

  async dispose() {
    const settles = async (what: string, work: Iterable<Promise<unknown>>) => {
      const late = sleep(STOP_MS, "late", { ref: false });
      if ((await Promise.race([Promise.allSettled(work), late])) === "late") {
        this.around.violations.push(`${what} did not stop in time`);
      }
    };
    this.stopping.abort();
    await settles("a service", this.running);
    await settles("a handler", this.invocations);
    this.stale = true;
  }

  private api() {
    const { version, sdk, settings, kv, logs } = this.around;
    const log = (text: string) => logs.push(z.string().parse(text));
    return this.guard({
      pluginId: "bus",
      sdk,
      log: { debug: log, info: log, warn: log, error: log },
      status: {
        needsConfiguration: (message: string) => {
          this.needsConfiguration = message;
        },
      },
      settings: {
        define: (given: unknown) => {
          const keys = Object.keys(descriptors.parse(given));
          return this.guard({
            get: async () => Object.fromEntries(keys.map((key) => [key, settings[key]])),
            onChange: (listener: () => void) => this.settingListeners.push(listener),
          });
        },
      },
      storage: {
        kv: {
          get: async (key: string) => (kv.has(key) ? JSON.parse(String(kv.get(key))) : undefined),
          set: async (key: string, value: unknown) => void kv.set(key, JSON.stringify(value)),
        },
      },
      events: {
        on: (name: string, handler: (payload: unknown) => unknown) =>
          this.handlers.push([z.string().regex(EVENTS[version]).parse(name), handler]),
      },
      background: {
        service: (name: string, { start }: { start(signal: AbortSignal): Promise<void> }) =>
          this.services.set(name, start),
      },
      cli: {
        register: (given: unknown) => {
          if (this.command) throw new Error("cli command is already registered");
          this.command = command.parse(given);
        },
      },
      agents: {
        registerTool: (given: unknown) => this.tools.push(tool.parse(given)),
        configure: (select: () => unknown) => {
          if (this.selectTools) throw new Error("configure is already registered");
          this.selectTools = select;
        },
      },
      ui: {
        registerMentionProvider: (given: unknown) =>
          this.mentionProviders.push(mentionProvider.parse(given)),
      },
    });
  }

  /** Every handle, however deep, throws once this instance is gone. */
  private guard(handle: unknown): unknown {
    if (typeof handle === "function") {
      return (...args: unknown[]) => {
        if (!this.stale) return handle(...args);
        throw Object.assign(new Error("stale handle"), { name: "PluginContextStaleError" });
      };
    }
    if (typeof handle !== "object" || handle === null) return handle;
    return Object.fromEntries(Object.entries(handle).map(([key, part]) => [key, this.guard(part)]));
  }
}

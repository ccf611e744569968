import { once } from "node:events";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { ZodError, z } from "zod";
import { httpError } from "./errors.ts";
import { Instance, runningService, type Surroundings } from "./instance.ts";
import { factoryIn } from "./loaders.ts";
import { machineAreas } from "./machines.ts";
import { Realtime } from "./realtime.ts";
import { Threads, type Version } from "./threads.ts";

// A stand-in for the bb server, in one of two versions. It is a process of its own, so
// that an exception which would end bb ends it. A test drives it over IPC, through `controls`.

const OUTPUT_BYTES = 1_048_576;
const [dataDir, workspace, version] = process.argv.slice(2) as [string, string, Version];

const toolAnswer = z.strictObject({
  content: z.array(z.strictObject({ type: z.literal("text"), text: z.string() })),
  isError: z.boolean().optional(),
});
const mentionItems = z.array(
  z.strictObject({
    id: z.string().min(1),
    title: z.string().min(1),
    subtitle: z.string().optional(),
  }),
);

let loaded: Instance | undefined;
let bundle = "";
const faults = new Map<string, { status: number; code: string | null }>();
const stalls = new Map<string, (() => void)[]>();
let overtaken: (() => void)[] = [];
let loopTurns: number[] | undefined;

const realtime = new Realtime();
const threads = new Threads(version, (event, thread) => {
  if (event === "interactions-changed") return realtime.threadChanged(thread.id, event);
  const instance = loaded;
  const payload = { thread: { ...thread } };
  for (const [name, handler] of instance?.handlers ?? []) {
    if (name === event) void instance?.invoke(() => handler(payload));
  }
});

/** The SDK speaks HTTP: it is never synchronous, it copies what it passes, and it can fail. */
function overHttp(part: object, path: string[] = []): object {
  if (typeof part !== "function") {
    const parts = Object.entries(part).map(([key, inner]) => [
      key,
      overHttp(inner, [...path, key]),
    ]);
    return Object.fromEntries(parts);
  }
  const name = path.join(".");
  return async (args: unknown) => {
    await nextTurn();
    const fault = faults.get(name);
    if (fault) throw httpError(fault.status, fault.code);
    try {
      const answer = structuredClone(part(args));
      const waiting = stalls.get(name);
      await (waiting ? new Promise<void>((resolve) => waiting.push(resolve)) : nextTurn());
      return answer;
    } catch (error) {
      if (error instanceof ZodError) around.violations.push(`${name}: ${error.message}`);
      throw error;
    }
  };
}

const around: Surroundings = {
  version,
  sdk: {
    subscribe: realtime.subscribe,
    ...overHttp({
      threads: threads.sdk,
      ...machineAreas(`${dataDir}/disks`, workspace),
      system: { config: () => ({ dataDir }) },
    }),
  },
  settings: {},
  kv: new Map(),
  logs: [],
  violations: [],
};

function answerStalled() {
  for (const answer of [...stalls.values()].flat()) answer();
  stalls.clear();
}

function running() {
  if (!loaded) throw new Error("the plugin is not running");
  return loaded;
}

export const controls = {
  add: (id: string, hostId?: string, lingers?: boolean) => void threads.add(id, hostId, lingers),
  threads: () => threads.all(),
  wakes: threads.wakes.bind(threads),
  change: threads.change.bind(threads),
  announce: threads.announce.bind(threads),
  beginTurn: threads.beginTurn.bind(threads),
  beginStop: threads.beginStop.bind(threads),
  prompt: threads.prompt.bind(threads),
  setConnected: realtime.setConnected.bind(realtime),
  /** Returns in a later millisecond, so that what follows is seen to. */
  async stop(id: string, reason?: string) {
    threads.stop(id, reason);
    await sleep(2);
  },
  endTurn: threads.endTurn.bind(threads),

  /** The new factory runs while the old instance is live, and its services start after. */
  async load(file: string) {
    bundle = file;
    const candidate = new Instance(around);
    await candidate.runFactory(await factoryIn(file, version));
    await Promise.all([loaded?.dispose(), stalls.size > 0 && sleep(100).then(answerStalled)]);
    loaded = candidate;
    candidate.startServices();
  },

  /** Reloads, with a call that arrives once the old instance's services were told to stop. */
  async reloadAround(argv: string[], threadId: string): Promise<unknown> {
    const stopping = once(running().stopping.signal, "abort");
    const call = stopping.then(() => controls.cli(argv, { threadId }));
    await controls.load(bundle);
    return call;
  },

  async disable() {
    const instance = loaded;
    loaded = undefined;
    await instance?.dispose();
    if (realtime.listeners.size > 0) around.violations.push("a subscription outlived the plugin");
  },

  /** Saving reloads only a plugin that needs configuration. */
  async configure(settings: Record<string, string>) {
    Object.assign(around.settings, settings);
    const reloads = loaded?.needsConfiguration;
    for (const listener of loaded?.settingListeners ?? []) listener();
    if (reloads) await controls.load(bundle);
  },

  async cli(argv: string[], context: { threadId?: string; cwd?: string }) {
    const instance = running();
    const { signal } = new AbortController();
    const printed = await instance.invoke(() =>
      instance.command?.run(argv, { ...context, signal }),
    );
    const { exitCode, stdout = "", stderr = "" } = printed;
    if (Buffer.byteLength(stdout + stderr) <= OUTPUT_BYTES) return { exitCode, stdout, stderr };
    return { exitCode: 1, stdout: "", stderr: "plugin_cli_output_too_large\n" };
  },

  async tool(name: string, args: unknown, threadId: string) {
    const instance = running();
    const tool = instance.tools.find((candidate) => candidate.name === name);
    const { signal } = new AbortController();
    const context = { threadId, projectId: "proj_1", signal };
    return toolAnswer.parse(await instance.invoke(() => tool?.execute(args, context)));
  },

  /** What a thread's next session gets. bb does not wait for the choice, and refuses unknown names. */
  offeredTools() {
    const { tools, selectTools } = running();
    const selection = z.strictObject({
      tools: z.array(z.enum(tools.map(({ name }) => name))),
      skills: z.tuple([z.literal("bus")]),
    });
    const chosen = selection.parse(selectTools?.()).tools;
    return tools
      .filter(({ name }) => chosen.includes(name))
      .map(({ name, description, parameters }) => ({ name, description, parameters }));
  },

  /** The composer's menu for `@query`, each row with what picking it adds to the message. */
  async mentions(query: string, threadId: string | null = null) {
    const groups = running().mentionProviders.map(async ({ id, search, resolve }) => {
      const items = mentionItems.parse(await search({ trigger: "@", query, threadId }));
      return items.map((item) => ({ provider: id, ...item, ...resolve(item.id) }));
    });
    return (await Promise.all(groups)).flat();
  },

  /** Makes one method of the SDK fail, until it is called without a fault. */
  fail(method: string, fault?: { status: number; code: string | null }) {
    if (fault) faults.set(method, fault);
    else faults.delete(method);
  },

  /** Holds back the answers of one method, whose work is done, until a reload is well under way. */
  stall: (method: string) => void stalls.set(method, []),

  /** Ends a stall once an answer is held. That one arrives only at `answerLate`, after later ones. */
  async overtake(method: string) {
    while (!stalls.get(method)?.length) await sleep(1);
    overtaken = stalls.get(method) ?? [];
    stalls.delete(method);
  },
  answerLate() {
    for (const answer of overtaken.splice(0)) answer();
  },

  /** Times every turn of the event loop, leaving out those in which next to nothing ran. */
  watchLoop() {
    const turns: number[] = [];
    loopTurns = turns;
    const tick = (last: number) => {
      const now = performance.now();
      if (now - last > 0.1) turns.push(now - last);
      if (loopTurns === turns) setImmediate(tick, now);
    };
    tick(performance.now());
  },
  loopTurns() {
    const turns = loopTurns ?? [];
    loopTurns = undefined;
    return turns;
  },

  state: () => ({
    needsConfiguration: loaded?.needsConfiguration ?? null,
    worktrees: threads.worktrees,
    logs: around.logs,
    violations: around.violations,
  }),
};

process.on("uncaughtException", (error) => {
  if (runningService.getStore() === undefined) throw error;
  around.violations.push(`uncaught in a service: ${error.stack}`);
});
process.on("disconnect", () => process.exit());
process.on("message", async (message: { id: number; name: keyof typeof controls; args: [] }) => {
  const { id, name, args } = message;
  try {
    process.send?.({ id, value: await Reflect.apply(controls[name], undefined, args) });
  } catch (error) {
    process.send?.({ id, error });
  }
});

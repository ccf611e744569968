import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { httpError } from "./errors.ts";

/** 0.39 as it was seen to behave, and 0.46 as its docs and source say. */
export type Version = "0.39" | "0.46";

/** Input that reached a thread's agent. */
export interface Wake {
  how: "started" | "steered";
  initiator: "user" | "agent";
  sender: string | null;
  text: string;
}

export interface Thread {
  id: string;
  projectId: string;
  providerId: string;
  environmentId: string | null;
  status: "pending" | "starting" | "idle" | "active" | "error";
  visibility: "visible" | "hidden";
  archivedAt: number | null;
  deletedAt: number | null;
}

interface Life {
  thread: Thread;
  /** Whether a turn that a message starts goes on until `endTurn`. Otherwise it ends at once. */
  lingers: boolean;
  /** An answered prompt is `resolving` until the thread's machine has taken the answer. */
  prompt?: "pending" | "resolving";
  events: { type: string; createdAt: number; data: object }[];
  queue: Omit<Wake, "how">[];
  wakes: Wake[];
}

const byId = z.strictObject({ threadId: z.string().min(1) });
const sendArgs = byId.extend({
  mode: z.enum(["auto", "steer-if-active", "steer", "queue-if-active", "start"]),
  input: z
    .array(
      z.strictObject({ type: z.literal("text"), text: z.string(), mentions: z.array(z.any()) }),
    )
    .min(1),
  senderThreadId: z.string().min(1).optional(),
});
const spawnArgs = z.strictObject({
  projectId: z.enum(["proj_1", "proj_personal"]),
  providerId: z.literal("echo").optional(),
  environment: z.strictObject({ type: z.literal("project-default") }),
  prompt: z.string().min(1),
  title: z.string().min(1).optional(),
  visibility: z.enum(["visible", "hidden"]).default("visible"),
  sendAt: z.int().optional(),
});

const listArgs = z.strictObject({
  includeHidden: z.boolean().optional(),
  archived: z.boolean().optional(),
  limit: z.int().positive().optional(),
});
const eventsArgs = byId.extend({
  types: z.array(z.enum(["system/thread/interrupted", "client/turn/requested"])).min(1),
  order: z.literal("desc"),
  limit: z.string().regex(/^\d+$/),
});

/** bb's threads: `sdk` is what a plugin may do with them, and the rest what people and agents do. */
export class Threads {
  private readonly lives = new Map<string, Life>();

  /** The threads for which bb made a worktree and a branch, and ran the set-up script. */
  readonly worktrees: string[] = [];

  constructor(
    private readonly version: Version,
    private readonly emit: (event: string, thread: Thread) => void,
  ) {}

  readonly sdk = {
    get: (args: unknown) => this.find(byId.parse(args).threadId).thread,
    list: (args: unknown) => {
      const { includeHidden, archived, limit } = listArgs.parse(args);
      return [...this.lives.values()]
        .map(({ thread, prompt }) => ({ ...thread, hasPendingInteraction: prompt === "pending" }))
        .filter((thread) => !thread.deletedAt && archived !== !thread.archivedAt)
        .filter((thread) => includeHidden || thread.visibility === "visible")
        .slice(0, limit);
    },
    archive: (args: unknown) => {
      const { id, status } = this.find(byId.parse(args).threadId).thread;
      if (status === "starting") throw httpError(409, "thread_environment_unavailable");
      this.change(id, "archived");
    },
    stop: (args: unknown) => this.stop(byId.parse(args).threadId),
    events: {
      list: (args: unknown) => {
        const { threadId, types, limit } = eventsArgs.parse(args);
        const wanted = this.find(threadId).events.filter(({ type }) => types.includes(type));
        return wanted.reverse().slice(0, Number(limit));
      },
    },
    send: (args: unknown) => this.send(sendArgs.parse(args)),
    interactions: {
      list: (args: unknown) => {
        const { prompt } = this.find(byId.parse(args).threadId);
        return prompt ? [{ id: "pint_1", status: prompt }] : [];
      },
    },
    spawn: (args: unknown) => {
      const { projectId, visibility, sendAt = 0 } = spawnArgs.parse(args);
      const { thread } = this.add(`thr_spawned${this.lives.size}`);
      const status = this.version !== "0.39" && sendAt > Date.now() ? "pending" : "starting";
      if (status === "starting" && projectId !== "proj_personal") this.worktrees.push(thread.id);
      return Object.assign(thread, { projectId, visibility, status, environmentId: null });
    },
  };

  /** Makes a thread on the machine `hostId`, unless it exists. */
  add(id: string, hostId = "host_own", lingers = false) {
    const thread: Thread = {
      ...{ id, projectId: "proj_1", environmentId: `env_${hostId}`, status: "idle" },
      ...{ providerId: "echo", visibility: "visible", archivedAt: null, deletedAt: null },
    };
    const life = this.lives.get(id) ?? { thread, lingers, queue: [], wakes: [], events: [] };
    this.lives.set(id, life);
    return life;
  }

  all() {
    return [...this.lives.values()].map(({ thread }) => thread);
  }

  wakes(id: string) {
    return this.lives.get(id)?.wakes ?? [];
  }

  change(id: string, to: "archived" | "unarchived" | "deleted") {
    const { thread } = this.find(id);
    if (to === "deleted") thread.deletedAt = Date.now();
    else thread.archivedAt = to === "archived" ? Date.now() : null;
    if (to !== "unarchived" || this.version !== "0.39") this.emit(`thread.${to}`, thread);
  }

  /** Announces something that did not happen. */
  announce(id: string, event: string) {
    this.emit(event, { ...this.find(id).thread, archivedAt: Date.now() });
  }

  beginTurn(id: string, awaitsHuman = false) {
    const life = this.find(id);
    life.events.push({ type: "client/turn/requested", createdAt: Date.now(), data: {} });
    life.thread.status = "active";
    this.emit("thread.active", life.thread);
    if (awaitsHuman) this.setPrompt(life, "pending");
  }

  /** A permission prompt or a question opens, or is answered. A plugin's question needs no turn. */
  async prompt(id: string, awaitsHuman: boolean) {
    const life = this.find(id);
    if (awaitsHuman) return this.setPrompt(life, "pending");
    this.setPrompt(life, "resolving");
    await sleep(20);
    this.setPrompt(life, undefined);
  }

  /** Each queued message then gets a turn of its own. */
  endTurn(id: string, status: "idle" | "error" = "idle") {
    const life = this.add(id);
    this.setPrompt(life, undefined);
    life.thread.status = status;
    this.emit(status === "idle" ? "thread.idle" : "thread.failed", life.thread);
    const next = life.queue.shift();
    if (next) this.start(life, next);
  }

  /** bb records a Stop at once, and the thread is `stopping` until its machine has ended the turn. */
  beginStop(id: string, reason = "manual-stop") {
    const life = this.find(id);
    life.events.push({
      type: "system/thread/interrupted",
      createdAt: Date.now(),
      data: { reason },
    });
    this.setPrompt(life, undefined);
    life.thread.status = "stopping";
  }

  /** The thread is then idle, like one whose turn ended, and bb's own queue waits. */
  stop(id: string, reason?: string) {
    const { thread } = this.find(id);
    this.beginStop(id, reason);
    thread.status = "idle";
    this.emit("thread.idle", thread);
  }

  private find(id: string) {
    const life = this.lives.get(id);
    if (!life || life.thread.deletedAt) throw httpError(404, "thread_not_found");
    return life;
  }

  private setPrompt(life: Life, prompt: Life["prompt"]) {
    if (life.prompt === prompt) return;
    life.prompt = prompt;
    this.emit("interactions-changed", life.thread);
  }

  private start(life: Life, wake: Omit<Wake, "how">) {
    life.wakes.push({ ...wake, how: "started" });
    this.beginTurn(life.thread.id);
    if (!life.lingers) setImmediate(() => this.endTurn(life.thread.id));
  }

  private send({ threadId, mode, input, senderThreadId }: z.infer<typeof sendArgs>) {
    const life = this.find(threadId);
    const { status, archivedAt } = life.thread;
    const notWritable = (reason: string) => httpError(409, "thread_not_writable", { reason });
    if (archivedAt) throw notWritable("archived");
    const sender = senderThreadId && senderThreadId !== threadId ? senderThreadId : null;
    if (sender && this.lives.get(sender)?.thread.deletedAt !== null) {
      throw httpError(400, "parent_thread_invalid", { subject: "sender" });
    }
    const isOld = this.version === "0.39";
    const onlySteers = mode === "steer" || (isOld && mode === "steer-if-active");
    if (onlySteers && status === "error") throw notWritable("errored");
    if (isOld && status === "starting") throw notWritable("not_started");
    if (isOld && status === "stopping") throw notWritable("stopping");
    if (mode === "start" && status === "active") throw notWritable("already_active");
    if (isOld && life.prompt) throw httpError(409, "awaiting_user_interaction");

    const text = input.map((part) => part.text).join("\n");
    const wake = { initiator: sender ? "agent" : "user", sender, text } as const;
    const held =
      status === "pending" ||
      status === "stopping" ||
      (status === "active" && mode === "queue-if-active");
    if (held || life.prompt) {
      life.queue.push(wake);
      return isOld ? { ok: true } : { ok: true, delivery: "queued", queuedMessage: {} };
    }
    if (status === "active") life.wakes.push({ ...wake, how: "steered" });
    else this.start(life, wake);
    return isOld ? { ok: true } : { ok: true, delivery: "sent" };
  }
}

import type { Activity } from "../../packages/base/protocol/index.ts";
import type { Threads } from "../base/index.ts";

/** The main agent, or one of its subagents by id. */
type Asker = string | undefined;

/**
 * Which of a thread's agents wait at a prompt. No hook says that a prompt was answered, so it counts
 * as open until the agent that asked has finished a tool call, or the turn has ended.
 */
export class Prompts {
  private readonly open = new Map<string, { askers: Set<Asker>; before: Activity }>();

  constructor(private readonly threads: Threads) {
    threads.changed.on(
      ({ thread }) => thread.activity === "waiting" || this.open.delete(thread.name),
    );
  }

  ask(thread: string, asker: Asker): void {
    // A subagent may work on in the background of a thread that is idle, and must be woken again.
    const isIdle = asker !== undefined && this.threads.get(thread)?.activity === "idle";
    const open = this.open.get(thread) ?? {
      askers: new Set(),
      before: isIdle ? "idle" : "working",
    };
    open.askers.add(asker);
    this.threads.update(thread, { activity: "waiting" });
    this.open.set(thread, open);
  }

  toolEnded(thread: string, asker: Asker): void {
    const open = this.open.get(thread);
    open?.askers.delete(asker);
    if (open?.askers.size) return;
    const activity = asker === undefined ? "working" : open?.before;
    if (activity) this.threads.update(thread, { activity });
  }
}

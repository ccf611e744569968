import * as z from "zod";
import { operation, optionalText, toggle } from "../operation.ts";

export const agentProgram = z.enum(["claude", "codex"]);
export type AgentProgram = z.infer<typeof agentProgram>;

const conversationId = z.string().regex(/^[\w-]{1,128}$/);

/** What a hook's environment says of its caller. It may have been meant for another conversation. */
const inherited = z.object({
  thread: z.string().nullable(),
  conversations: z.array(z.string()).optional(),
  pid: z.int().optional(),
  holds: z.array(z.string()).optional(),
  /** Whether `thread` came from bb. */
  hosted: z.boolean(),
});
export type Inherited = z.infer<typeof inherited>;

const claimed = z.object({ resource: z.string(), shared: z.boolean(), cwd: z.string().nullable() });
export type Claimed = z.infer<typeof claimed>;

/** What a tool call would do to a resource, such as merge a PR. */
const guardedAction = z.object({
  resource: z.string(),
  verb: z.enum(["merge", "push", "delete", "forget", "cancel"]),
  /** What the same command line is sure to hold by then, and what it may have released. */
  claimed: z.array(claimed),
  released: z.array(z.string()),
  /** Whether the line has forced a claim by then. */
  forced: z.boolean(),
});
export type GuardedAction = z.infer<typeof guardedAction>;

/**
 * A `write` goes through a symlink, and a `replace` does not. A `reset` takes a file back to a
 * committed version, or to none, which concerns only those who work in that worktree.
 */
const change = z.enum(["write", "replace", "reset"]);
export type FileChange = z.infer<typeof change>;

const edits = z.object({
  /** Absolute. A directory stands for all that is in it. */
  paths: z.array(z.string()),
  change: change.default("write"),
  claimed: z.array(claimed).default([]),
});
export type Edits = z.infer<typeof edits>;

/** Words of the bus for an agent. They never hold a peer's text. */
export interface HookNotice {
  notice: string | null;
}

export const namingOperations = {
  "thread.name": operation<{ thread: string }>()({
    summary: "Show this conversation's thread, or give it a name that lasts",
    example: "reviewer",
    access: "admin",
    positionals: ["thread"],
    input: z.strictObject({
      thread: optionalText("THREAD", "The name. Its waiting messages become yours"),
      force: toggle("Take it, with its claims, from the conversation that has it"),
    }),
  }),
};

/** Only `bus hook` calls these, so they are not verbs. */
export const hookOperations = {
  "hook.event": operation<HookNotice>()({
    summary: "Report a step in a conversation's life",
    access: "write",
    reach: "own",
    effect: "repeatable",
    input: z.strictObject({
      program: agentProgram,
      id: conversationId,
      event: z.enum(["start", "prompt", "tool", "subagent", "ask", "stop", "idle", "end"]),
      /** Why it starts or ends, such as `clear`. */
      cause: z.string().nullable(),
      /** The files that the tool has edited, by absolute path. */
      edited: z.array(z.string()).optional(),
      /** The id of the subagent that asks its user, or whose tool call has ended. */
      subagent: z.string().optional(),
      /** Where the agent works. */
      cwd: z.string().optional(),
      inherited,
      /** The hook's own process. */
      pid: z.int(),
      ppid: z.int(),
      /** What `codex queue` needs to find the conversation. */
      env: z.record(z.string(), z.string().optional()),
    }),
  }),
  "hook.wait": operation<HookNotice>()({
    summary: "Block until an idle conversation should wake",
    access: "admin",
    effect: "repeatable",
    input: z.strictObject({ id: conversationId, pid: z.int(), ppid: z.int() }),
  }),
  "hook.guard": operation<{ refusal: string | null }>()({
    summary: "Say whether the caller may act on resources and change files",
    access: "read",
    reach: "open",
    input: z.strictObject({ inherited, actions: z.array(guardedAction), ...edits.shape }),
  }),
};

import type { VNode } from "preact";
import type { AttentionKind } from "../../../../base/core/attention/index.ts";
import type { TaskState } from "../../../../base/core/board/index.ts";
import { parseMessageNumber } from "../../../../base/core/messages/index.ts";
import type { AttentionItem } from "../../../../base/protocol/index.ts";
import { useCall } from "../live.ts";
import { ActionButton, useMayAct } from "./acting.tsx";
import { Force } from "./claims.tsx";
import { answer } from "./messages.tsx";
import { TaskActions } from "./tasks.tsx";

const STATES: Partial<Record<AttentionKind, TaskState>> = {
  task_failed: "failed",
  task_blocked: "blocked",
  task_in_review: "in_review",
};

/** An item does not have its claim's token. */
function ForceQueued({ resource }: { resource: string }): VNode | null {
  const [claim] = useCall("holdings", { key: resource, queued: true }).data?.claims ?? [];
  return claim ? <Force claim={claim} /> : null;
}

/** What deals with an item, if that can be done from this server. */
export function AttentionActions({ item }: { item: AttentionItem }): VNode | null {
  const { kind, subject, ref, server, detail, threads } = item;
  if (!useMayAct() || subject === null) return null;
  // A server that has an ask's text can answer it, wherever it was made.
  if (kind === "ask_unanswered" && detail !== null) {
    const [from = "", to = ""] = threads;
    const number = parseMessageNumber(subject);
    return <ActionButton action={answer({ number, from, to, text: detail })} isPrimary />;
  }
  if (server !== null) return null;
  if (kind === "claim_stuck") return <ForceQueued resource={subject} />;
  const state = STATES[kind];
  // Without a ref, it counts the tasks that are not named.
  return state && ref !== null ? <TaskActions task={{ key: subject, state }} /> : null;
}

import type { VNode } from "preact";
import type { AttentionKind } from "../../../../base/core/attention/index.ts";
import { formatAddress, oneLine } from "../../../../base/core/index.ts";
import type { AttentionItem, AttentionTally } from "../../../../base/protocol/index.ts";
import { AttentionActions } from "../actions/index.ts";
import { href } from "../route.ts";
import { Choices } from "./layout.tsx";
import { Age } from "./time.tsx";

const KINDS: Record<AttentionKind, { name: string; tone: string }> = {
  task_failed: { name: "Failed", tone: "bad" },
  task_blocked: { name: "Blocked", tone: "warn" },
  task_in_review: { name: "In review", tone: "" },
  board_stuck: { name: "Stuck board", tone: "warn" },
  ask_unanswered: { name: "No answer", tone: "warn" },
  claim_stuck: { name: "Stuck claim", tone: "warn" },
  agent_waiting: { name: "At a prompt", tone: "" },
  server_offline: { name: "Offline", tone: "bad" },
  relay_down: { name: "Relay down", tone: "bad" },
  dead_letters: { name: "Dead letters", tone: "bad" },
};

export function isKind(text: string | undefined): text is AttentionKind {
  return text !== undefined && Object.hasOwn(KINDS, text);
}

/** The view that shows the matter. Of what stays on another server, that is its thread or the server. */
function linkOf({ kind, server, subject, ref }: AttentionItem): string {
  if (kind === "agent_waiting" && subject) return href("thread", formatAddress(subject, server));
  if (kind === "ask_unanswered" && (server === null || subject?.startsWith("x")))
    return href("asks");
  if (server !== null) return href("fleet", server);
  switch (kind) {
    case "task_failed":
    case "task_blocked":
    case "task_in_review":
      if (ref) return href("task", subject ?? "");
      return href("board", subject ?? "", { state: kind.replace("task_", "") });
    case "board_stuck":
      return href("board", subject ?? "");
    case "claim_stuck":
      return ref ? href("claim", ref) : href("claims", "", { queued: "yes" });
    case "dead_letters":
      return href("dead-letters");
    default:
      return href("fleet");
  }
}

function AttentionRow({ item }: { item: AttentionItem }): VNode {
  const { name, tone } = KINDS[item.kind];
  return (
    <li class="item">
      <p>
        <span class={`tag ${tone}`}>{name}</span>
      </p>
      <div>
        <a class="summary" href={linkOf(item)}>
          {oneLine(item.summary)}
        </a>
        {item.detail && <p>{oneLine(item.detail)}</p>}
        <p class="dim small">
          {item.server && `On ${item.server}: `}
          <code class="command">{oneLine(item.command)}</code>
        </p>
        <AttentionActions item={item} />
      </div>
      <span class="age">
        <Age since={item.since} />
      </span>
    </li>
  );
}

export function AttentionRows({ items }: { items: AttentionItem[] }): VNode {
  return (
    <ol class="rows">
      {items.map((item) => (
        <AttentionRow key={item.id} item={item} />
      ))}
    </ol>
  );
}

export function KindChoices({
  tally,
  kind,
}: {
  tally: AttentionTally;
  kind?: string | undefined;
}): VNode {
  const present = Object.keys(KINDS)
    .filter(isKind)
    .filter((one) => tally.counts[one] > 0 || one === kind);
  const choices = [undefined, ...present].map((one) => ({
    text: one ? KINDS[one].name : "All",
    count: one ? tally.counts[one] : tally.total,
    link: href("attention", "", { kind: one }),
    isCurrent: one === kind,
  }));
  return <Choices label="Kinds" choices={choices} />;
}

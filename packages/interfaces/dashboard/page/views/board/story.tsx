import type { VNode } from "preact";
import { oneLine } from "../../../../../base/core/index.ts";
import type { ShownTask, TaskHistory } from "../../../../../base/protocol/index.ts";
import { AddComment } from "../../actions/index.ts";
import { Age, More, Panel, Prose, Who } from "../../parts/index.ts";
import { hrefWith } from "../../route.ts";

// What has been said of a task, and what has happened to it.

function Said({ by, at, text }: { by: string | null; at: string; text: string }): VNode {
  return (
    <li>
      <div class="line">
        {by ? <Who address={by} /> : <span class="dim">at a terminal</span>}
        <span class="dim">
          <Age since={at} />
        </span>
      </div>
      <Prose text={text} />
    </li>
  );
}

export function Failures({ task: { past_failures } }: { task: ShownTask }): VNode | null {
  if (past_failures.length === 0) return null;
  return (
    <Panel id="failures" title="Latest failures">
      <ol class="rows">
        {past_failures.map(({ worker, ended, reason }) => (
          <Said key={ended} by={worker} at={ended} text={reason} />
        ))}
      </ol>
    </Panel>
  );
}

export function Comments({ task: { key, comments, comment_count } }: { task: ShownTask }): VNode {
  return (
    <Panel
      id="comments"
      title="Comments"
      count={comment_count}
      aside={<AddComment taskKey={key} />}
      empty={comment_count === 0 && "No comment yet."}
    >
      <More count={comment_count - comments.length} link={hrefWith({ whole: "1" })} />
      <ol class="rows">
        {comments.map(({ number, author, created, text }) => (
          <Said key={number} by={author} at={created} text={text} />
        ))}
      </ol>
    </Panel>
  );
}

function textIn(detail: Record<string, unknown>, name: string): string | undefined {
  const value = detail[name];
  return typeof value === "string" ? value : undefined;
}

/** All who have had its lease, as far as its history and the task itself recall. */
export function workersOf(task: ShownTask, history: TaskHistory): string[] {
  const leases = history.filter(({ type }) => type === "leased" || type === "passed");
  const addresses = [
    ...task.past_failures.map(({ worker }) => worker),
    ...leases.map(({ detail }) => textIn(detail, "to") ?? textIn(detail, "by")),
    task.worker,
    task.lease?.holder,
  ];
  return [...new Set(addresses.flatMap((address) => address ?? []))];
}

function Change({ ts, type, detail }: TaskHistory[number]): VNode {
  const [by, reason] = [textIn(detail, "by"), textIn(detail, "reason")];
  const to = textIn(detail, "to") ?? (type === "assigned" && textIn(detail, "assignee"));
  return (
    <li>
      <div class="line">
        <span>
          {type.replace("_", " ")}{" "}
          {to && (
            <>
              to <Who address={to} />{" "}
            </>
          )}
          {by && (
            <span class="dim">
              by <Who address={by} />
            </span>
          )}
        </span>
        <span class="dim">
          <Age since={ts} />
        </span>
      </div>
      {reason && <p class="dim small">{oneLine(reason)}</p>}
    </li>
  );
}

export function History({ history, isCut }: { history: TaskHistory; isCut: boolean }): VNode {
  const empty = history.length === 0 && "The event stream has none of its changes.";
  return (
    <Panel id="changes" title="History" empty={empty}>
      {isCut && (
        <a class="more" href={hrefWith({ whole: "1" })}>
          Show earlier changes
        </a>
      )}
      <ol class="rows">
        {history.map((change, at) => (
          <Change key={`${at} ${change.ts}`} {...change} />
        ))}
      </ol>
    </Panel>
  );
}

import type { VNode } from "preact";
import { BOARD_LIMITS } from "../../../../../base/core/board/index.ts";
import { oneLine } from "../../../../../base/core/index.ts";
import type { ShownTask, TaskHistory } from "../../../../../base/protocol/index.ts";
import { TaskActions } from "../../actions/index.ts";
import { call } from "../../api.ts";
import { useLive } from "../../live.ts";
import { Age, Facts, Loaded, More, Page, Panel, Prose, Ref, Who } from "../../parts/index.ts";
import { href, type ViewProps } from "../../route.ts";
import { Conversation } from "../conversation.tsx";
import { StateTag, TaskRows } from "./cards.tsx";
import { Comments, Failures, History, workersOf } from "./story.tsx";

/** Of comments and changes, until the reader asks for all. */
const LATEST = 20;
const MOST_CHANGES = 1_000;
/** Each costs a call. Further links are shown by their keys alone. */
const LINKS_NAMED = 10;

interface Whole {
  task: ShownTask;
  history: TaskHistory;
}

async function readTask(key: string, isWhole: boolean, signal: AbortSignal): Promise<Whole> {
  const [task, history] = await Promise.all([
    call("task.show", { key, comments: isWhole ? BOARD_LIMITS.comments : LATEST }, signal),
    call("task.history", { key, n: isWhole ? MOST_CHANGES : LATEST }, signal),
  ]);
  return { task, history };
}

/** In turn, as a browser has few connections. */
async function readEach(keys: string[], signal: AbortSignal): Promise<ShownTask[]> {
  const tasks: ShownTask[] = [];
  for (const key of keys) tasks.push(await call("task.show", { key, comments: 1 }, signal));
  return tasks;
}

function projectOf({ key }: ShownTask): string {
  return key.replace(/-\d+/, "");
}

function keyLinks(keys: (string | null)[]): VNode | null {
  const links = keys.flatMap((key) =>
    key ? <Ref key={key} name={`task:${key}`} shown={key} /> : [],
  );
  return links.length > 0 ? <span class="marks">{links}</span> : null;
}

function threadLinks(addresses: (string | null)[]): VNode | null {
  const links = addresses.flatMap((one) => (one ? <Who key={one} address={one} /> : []));
  return links.length > 0 ? <span class="marks">{links}</span> : null;
}

function json(value: unknown): VNode | null {
  return value === null || value === undefined ? null : (
    <code>
      <Prose text={JSON.stringify(value, null, 2)} />
    </code>
  );
}

function Brief({ task }: { task: ShownTask }): VNode {
  const { description, hindrance, reason, acceptance, evidence } = task;
  const facts = {
    Reason: reason && <Prose text={reason} />,
    "Held up": hindrance && `It ${oneLine(hindrance)}`,
    Description: description && <Prose text={description} />,
    Acceptance: acceptance.length > 0 && <Prose text={`• ${acceptance.join("\n• ")}`} />,
    Payload: json(task.payload),
    Evidence: evidence && <Prose text={evidence} />,
    Result: json(task.result),
  };
  const empty = !Object.values(facts).some(Boolean) && "It has only its title.";
  return (
    <Panel id="brief" title="Brief" aside={<StateTag task={task} />} empty={empty}>
      <Facts facts={facts} />
    </Panel>
  );
}

function Linked({ id, title, keys }: { id: string; title: string; keys: string[] }): VNode | null {
  const named = keys.slice(0, LINKS_NAMED);
  const live = useLive((signal) => readEach(named, signal), named);
  if (keys.length === 0) return null;
  return (
    <Panel id={id} title={title} count={keys.length}>
      <Loaded live={live}>{(tasks): VNode => <TaskRows tasks={tasks} />}</Loaded>
      {keys.length > named.length && <footer>{keyLinks(keys.slice(named.length))}</footer>}
    </Panel>
  );
}

function Children({ task }: { task: ShownTask }): VNode | null {
  const { key, children, child_count } = task;
  if (child_count === 0) return null;
  const link = href("board", projectOf(task), { parent: key });
  return (
    <Panel id="children" title="Children" count={child_count} link={link}>
      <TaskRows tasks={children} />
      <More count={child_count - children.length} link={link} />
    </Panel>
  );
}

function Details({ task, history }: Whole): VNode {
  const { lease, starts, failures, signal } = task;
  const facts = {
    Board: (
      <a class="more" href={href("board", projectOf(task))}>
        {projectOf(task)}
      </a>
    ),
    Kind: task.kind,
    Priority: task.priority,
    "Leased to": lease && <Who address={lease.holder} />,
    "Assigned to": threadLinks([task.assignee]),
    "Worked on by": threadLinks(workersOf(task, history)),
    Attempts: failures > 0 && `${failures} of ${task.attempts} failed`,
    Starts: starts && new Date(starts).toLocaleString(),
    Signal: signal && `${signal.name}, ${signal.received ? "received" : "awaited"}`,
    "Only when": task.when && oneLine(task.when),
    Requires: task.requires.join(", "),
    Labels: task.labels.join(", "),
    Group: task.group,
    Sprint: task.sprint,
    Estimate: task.estimate,
    Parent: keyLinks([task.parent]),
    Compensates: keyLinks([task.compensates]),
    "Relates to": keyLinks(task.relates_to),
    Duplicates: keyLinks([...task.duplicates, ...task.duplicated_by]),
    "Added by": threadLinks([task.creator]),
    Age: <Age since={task.created} />,
  };
  return (
    <Panel id="details" title="Details">
      <Facts facts={facts} />
    </Panel>
  );
}

export function TaskView({ id, params }: ViewProps): VNode {
  const isWhole = Boolean(params.whole);
  const live = useLive((signal) => readTask(id, isWhole, signal), [id, isWhole]);
  const shown = live.data?.task;
  return (
    <Page
      title={shown ? `${shown.key} ${shown.title}` : id}
      heading={
        shown && (
          <>
            <span class="dim">{shown.key}</span> {oneLine(shown.title)}
          </>
        )
      }
      aside={shown && <TaskActions task={shown} />}
    >
      <Loaded live={live}>
        {({ task, history }): VNode => (
          <div class="columns">
            <div class="column">
              <Brief task={task} />
              <Failures task={task} />
              <Linked id="blockers" title="Blocked by" keys={task.blocked_by} />
              <Linked id="dependants" title="Blocks" keys={task.blocks} />
              <Children task={task} />
              <Comments task={task} />
              <Conversation subject={`task:${task.key}`} />
            </div>
            <div class="column">
              <Details task={task} history={history} />
              <History history={history} isCut={!isWhole && history.length === LATEST} />
            </div>
          </div>
        )}
      </Loaded>
    </Page>
  );
}

import { splitProject, TASK_STATES, type TaskState } from "../../base/core/board/index.ts";
import { ignore } from "../../base/system/index.ts";
import type { Client } from "../client/index.ts";
import { timelineOf } from "./timeline.ts";
import type { BoardColumns, Focus, View } from "./view.ts";

// The page gets a screenful of everything, however much there is. Its filter finds the rest.
const ROWS = 50;
const ENDINGS = 300;

/** Reads what the page shows. `client` has no thread, so looking marks no message as read. */
export async function gather(client: Client, focus: Focus): Promise<View> {
  // First, so that whatever changes while the rest is read has a later id, and is fetched again.
  const snapshot = await client.call("snapshot", { match: focus.match, n: ROWS });
  // Asking the relay who is online may take seconds, so the answer serves the next view.
  if (snapshot.relay.state === "connected") client.call("peers").catch(ignore);
  const ref = focus.ref.trim() || (snapshot.asks[0]?.ref ?? "");
  const [threads, endings, messages, board] = await Promise.all([
    client.call("thread.list"),
    client.call("events", { type: "bus.claim.ended", n: ENDINGS }),
    ref === "" ? [] : client.call("log", { ref, n: ROWS }),
    gatherBoard(client, focus.project),
  ]);
  return {
    snapshot: { ...snapshot, latest: [] },
    threads: threads.filter(({ state, joined }) => state === "active" && !joined),
    timeline: timelineOf(endings.entries, snapshot.claims, focus.match),
    board,
    conversation: { ref, messages },
  };
}

const CARDS = 8;
/** The other states get a column only while they have tasks. */
const ALWAYS: TaskState[] = ["ready", "in_progress", "done"];
const ENDED: TaskState[] = ["done", "cancelled", "failed"];

/** The board of the `chosen` project, or else of the first. Null when there is no project. */
async function gatherBoard(client: Client, chosen: string): Promise<BoardColumns | null> {
  const projects = await client.call("task.project.list");
  const project =
    projects.find(({ key }) => key === chosen) ??
    // It may have been shared or unshared since it was chosen.
    projects.find(({ key }) => splitProject(key).project === splitProject(chosen).project) ??
    projects[0];
  if (!project) return null;
  const states = TASK_STATES.filter((state) => ALWAYS.includes(state) || project.counts[state] > 0);
  const columns = await Promise.all(
    states.map(async (state) => {
      if (project.counts[state] === 0) return { state, tasks: [] };
      const query = { states: [state], newest: ENDED.includes(state), n: CARDS };
      const { tasks } = await client.call("task.list", { project: project.key, ...query });
      return { state, tasks };
    }),
  );
  return { projects: projects.map(({ key }) => key), project, columns };
}

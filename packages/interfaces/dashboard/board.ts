import { TASK_STATES, type TaskState } from "../../base/core/board/task.ts";
import type { Client } from "../client/client.ts";
import type { Board } from "./view.ts";

const CARDS = 8;
/** The other states get a column only while they have tasks. */
const ALWAYS: TaskState[] = ["ready", "in_progress", "done"];
const ENDED: TaskState[] = ["done", "cancelled", "failed"];

/** The board of the `chosen` project, or else of the first. Null when there is no project. */
export async function gatherBoard(client: Client, chosen: string): Promise<Board | null> {
  const projects = await client.call("task.project.list");
  const project = projects.find(({ key }) => key === chosen) ?? projects[0];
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

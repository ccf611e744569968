import type { VNode } from "preact";
import { oneLine } from "../../../../base/core/index.ts";
import type { TaskRow } from "../../../../base/protocol/index.ts";
import { call } from "../api.ts";
import { useLive } from "../live.ts";
import { Loaded, PAGE_ROWS, Page, Ref } from "../parts/index.ts";
import type { ViewProps } from "../route.ts";

async function readTasks(chosen: string): Promise<TaskRow[]> {
  const project = chosen || (await call("task.project.list", {}))[0]?.key;
  return project ? (await call("task.list", { project, n: PAGE_ROWS })).tasks : [];
}

export function BoardView({ id }: ViewProps): VNode {
  return (
    <Page title="Board">
      <Loaded live={useLive(() => readTasks(id), [id])}>
        {(tasks): VNode => (
          <ol class="panel rows">
            {tasks.map(({ key, title }) => (
              <li key={key}>
                <Ref name={`task:${key}`} shown={key} /> {oneLine(title)}
              </li>
            ))}
          </ol>
        )}
      </Loaded>
    </Page>
  );
}

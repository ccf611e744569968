import type { VNode } from "preact";
import { useContext } from "preact/hooks";
import { oneLine } from "../../../base/core/index.ts";
import type { TaskRow } from "../../../base/protocol/index.ts";
import type { BoardColumns } from "../view.ts";
import { figure, More, Now, Panel, Ref, roughly, Who } from "./parts.tsx";

function Worker({ task: { lease, assignee } }: { task: TaskRow }): VNode | null {
  const now = useContext(Now);
  if (!lease) {
    return assignee === null ? null : (
      <p class="dim">
        for <Who address={assignee} />
      </p>
    );
  }
  return (
    <p class="line">
      <Who address={lease.holder} />
      <time class="dim" dateTime={lease.expires}>
        {roughly(Date.parse(lease.expires) - now)} left
      </time>
    </p>
  );
}

function Card({ task }: { task: TaskRow }): VNode {
  const { key, title, kind, priority, state, hindrance, reason, progress } = task;
  const why = state === "blocked" || state === "failed" ? reason : hindrance;
  return (
    <li class="card">
      <Ref name={`task:${key}`} shown={key} />
      {kind !== "task" && <span class="tag">{kind}</span>}
      {(priority === "urgent" || priority === "high") && <span class="tag warn">{priority}</span>}
      <p class="clamp">{oneLine(title)}</p>
      {why !== null && <p class="dim clamp">{oneLine(why)}</p>}
      {progress && (
        <p class="dim">{`${figure(progress.done)} of ${figure(progress.total)} done`}</p>
      )}
      <Worker task={task} />
    </li>
  );
}

interface BoardProps {
  board: BoardColumns;
  choose(project: string): void;
}

export function BoardPanel({ board: { projects, project, columns }, choose }: BoardProps): VNode {
  const aside = (
    <div class="project">
      <span class="dim">{oneLine(project.name ?? "")}</span>
      {project.paused && <span class="tag warn">paused</span>}
      {project.shared && <span class="tag">shared</span>}
      {project.as_of && <span class="tag warn">as of {project.as_of}</span>}
      {project.waiting.length > 0 && (
        <span class="tag">{figure(project.waiting.length)} waiting for work</span>
      )}
      <select aria-label="Project" onChange={(event): void => choose(event.currentTarget.value)}>
        {projects.map((key) => (
          <option key={key} selected={key === project.key}>
            {key}
          </option>
        ))}
      </select>
    </div>
  );
  return (
    <Panel id="board" title="Board" aside={aside} empty={false}>
      <div class="lanes">
        {columns.map(({ state, tasks }) => (
          <section key={state} data-state={state}>
            <h3>
              {state.replace("_", " ")} <span class="dim">{figure(project.counts[state])}</span>
            </h3>
            <ol>
              {tasks.map((task) => (
                <Card key={task.key} task={task} />
              ))}
            </ol>
            <More count={project.counts[state] - tasks.length} />
          </section>
        ))}
      </div>
    </Panel>
  );
}

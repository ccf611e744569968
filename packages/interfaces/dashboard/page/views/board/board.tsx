import type { VNode } from "preact";
import { splitProject } from "../../../../../base/core/board/index.ts";
import { oneLine } from "../../../../../base/core/index.ts";
import type { ProjectView } from "../../../../../base/protocol/index.ts";
import { AddTask, Resume } from "../../actions/index.ts";
import { useCall, useOwnServer } from "../../live.ts";
import { Choices, Filter, Loaded, Page, skipped, Who } from "../../parts/index.ts";
import { href, type Params, type ViewProps } from "../../route.ts";
import { Lanes, laneNamed } from "./lanes.tsx";
import { ChildList, FoundList, LaneList } from "./lists.tsx";

/** As a command does, a link may name a shared project with its server or without. */
function chosenOf(
  projects: ProjectView[],
  id: string,
  server: string | null,
): ProjectView | undefined {
  const fits = (key: string): boolean => key.toUpperCase() === id.toUpperCase();
  if (!id) return projects[0];
  return (
    projects.find(({ key, shared }) => fits(key) || (shared && fits(`${key}@${server}`))) ??
    projects.find(({ key }) => fits(splitProject(key).project))
  );
}

function About({ project }: { project: ProjectView }): VNode {
  const { key, name, shared, paused, cap, waiting } = project;
  return (
    <div class="marks">
      {name && <strong>{oneLine(name)}</strong>}
      {shared && <span class="tag">shared</span>}
      {cap !== null && <span class="tag plain">at most {cap} in progress</span>}
      {paused && <span class="tag warn">paused</span>}
      {paused && <Resume project={key} />}
      {waiting.length > 0 && <span class="dim">Waiting for a task:</span>}
      {waiting.map((address) => (
        <Who key={address} address={address} />
      ))}
    </div>
  );
}

function Tasks({ project, params }: { project: ProjectView; params: Params }): VNode {
  const [typed, lane] = [params.q?.trim(), laneNamed(params.state)];
  if (typed) return <FoundList typed={typed} project={project.key} skip={skipped(params)} />;
  if (params.parent) return <ChildList parent={params.parent} />;
  return lane ? <LaneList key={lane} project={project} lane={lane} /> : <Lanes project={project} />;
}

export function BoardView({ id, params }: ViewProps): VNode {
  const live = useCall("task.project.list", {});
  const project = chosenOf(live.data ?? [], id, useOwnServer());
  const aside = (
    <>
      {project && <AddTask project={project.key} />}
      <Filter label="Find a task, by key or words" />
    </>
  );
  return (
    <Page title="Board" aside={aside}>
      <Loaded live={live}>
        {(projects): VNode => (
          <>
            <div class="projects">
              <Choices
                label="Projects"
                choices={projects.map(({ key }) => ({
                  text: key,
                  link: href("board", key),
                  isCurrent: key === project?.key,
                }))}
              />
              {project && <About project={project} />}
            </div>
            {project ? (
              <Tasks project={project} params={params} />
            ) : (
              <p class="panel empty">
                There is no project {oneLine(id) || "yet"}. To start one:{" "}
                <code>bus task project add KEY</code>
              </p>
            )}
          </>
        )}
      </Loaded>
    </Page>
  );
}

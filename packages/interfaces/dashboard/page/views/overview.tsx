import type { VNode } from "preact";
import { useContext } from "preact/hooks";
import { oneLine } from "../../../../base/core/index.ts";
import type { HoldingPage, ProjectView } from "../../../../base/protocol/index.ts";
import { call } from "../api.ts";
import { CurrentPulse, useCall, useLive } from "../live.ts";
import {
  AttentionRows,
  ClaimsTable,
  figure,
  Loaded,
  More,
  Page,
  Panel,
  ServersPanel,
  Timeline,
} from "../parts/index.ts";
import { href } from "../route.ts";
import { countIn, type Lane } from "./board/lanes.tsx";

const ROWS = 6;

function Totals({ queued }: { queued: number | undefined }): VNode {
  const counts = useContext(CurrentPulse).snapshot?.counts;
  const totals = [
    { name: "Claims", count: counts?.claims, link: href("claims") },
    { name: "Queues", count: queued, link: href("claims", "", { queued: "yes" }) },
    { name: "Open asks", count: counts?.asks, link: href("asks") },
    { name: "Dead letters", count: counts?.dead_letters, link: href("dead-letters") },
  ];
  return (
    <nav class="totals" aria-label="Totals">
      {totals.map(({ name, count, link }) => (
        <a key={name} class="panel" href={link}>
          <b>{count === undefined ? "…" : figure(count)}</b> <span class="dim">{name}</span>
        </a>
      ))}
    </nav>
  );
}

function NeedsPerson(): VNode {
  const live = useCall("attention", { n: ROWS });
  const link = href("attention");
  const empty = live.data?.total === 0 && !live.error && "Nothing needs a person.";
  return (
    <Panel id="attention" title="Needs a person" count={live.data?.total} link={link} empty={empty}>
      <Loaded live={live}>
        {({ items, total }): VNode => (
          <>
            <AttentionRows items={items} />
            <More count={items.reduce((rest, { count }) => rest - count, total)} link={link} />
          </>
        )}
      </Loaded>
    </Panel>
  );
}

const COUNTED_LANES: Lane[] = [
  "backlog",
  "waiting",
  "ready",
  "in_progress",
  "in_review",
  "blocked",
  "failed",
  "done",
];

function BoardLine({ project }: { project: ProjectView }): VNode {
  const { key, name, shared, paused } = project;
  return (
    <li>
      <a href={href("board", key)}>
        <b>{key}</b> <span class="dim">{oneLine(name ?? "")}</span>
      </a>{" "}
      {shared && <span class="tag">shared</span>} {paused && <span class="tag warn">paused</span>}
      <p class="figures small">
        {COUNTED_LANES.map((lane) => [lane, countIn(project, lane)] as const)
          .filter(([, count]) => count > 0)
          .map(([state, count]) => (
            <a key={state} href={href("board", key, { state })}>
              {figure(count)} <span class="dim">{state.replace("_", " ")}</span>
            </a>
          ))}
      </p>
    </li>
  );
}

function Boards(): VNode {
  const live = useCall("task.project.list", {});
  const empty = live.data?.length === 0 && "There is no project yet.";
  return (
    <Panel id="boards" title="Boards" count={live.data?.length} link={href("board")} empty={empty}>
      <Loaded live={live}>
        {(projects): VNode => (
          <>
            <ul class="rows">
              {projects.slice(0, ROWS).map((project) => (
                <BoardLine key={project.key} project={project} />
              ))}
            </ul>
            <More count={projects.length - ROWS} link={href("board")} />
          </>
        )}
      </Loaded>
    </Panel>
  );
}

async function readClaims(signal: AbortSignal): Promise<HoldingPage & { queued: number }> {
  const page = await call("holdings", { n: ROWS }, signal);
  const { total: queued } = await call("holdings", { queued: true, n: 1 }, signal);
  return { ...page, queued };
}

export function OverviewView(): VNode {
  const held = useLive(readClaims, []);
  const link = href("claims");
  const empty = held.data?.total === 0 && "Nobody holds anything.";
  return (
    <Page title="Overview">
      <div class="columns">
        <NeedsPerson />
        <div class="column">
          <Totals queued={held.data?.queued} />
          <ServersPanel most={ROWS} />
          <Boards />
        </div>
      </div>
      <Panel id="claims" title="Claims" count={held.data?.total} link={link} empty={empty}>
        <Loaded live={held}>
          {({ claims, total }): VNode => (
            <>
              <ClaimsTable claims={claims} />
              <More count={total - claims.length} link={link} />
            </>
          )}
        </Loaded>
      </Panel>
      <Timeline held={held.data?.claims} />
    </Page>
  );
}

import type { VNode } from "preact";
import { formatAddress, oneLine } from "../../../../base/core/index.ts";
import type { HistoryRow } from "../../../../base/protocol/index.ts";
import { useHistory } from "../history.ts";
import {
  clockTime,
  Filter,
  Loaded,
  OlderPager,
  PAGE_ROWS,
  Page,
  Panel,
  Ref,
  roughly,
  Timeline,
  Who,
} from "../parts/index.ts";
import { href, type ViewProps } from "../route.ts";
import { isGivenUp } from "../spans.ts";

const VERBS: Record<HistoryRow["event"], string> = {
  acquired: "took it",
  granted: "was granted it",
  ended: "held it",
  queued: "began to wait",
  dequeued: "waited",
};

function Entry({ entry }: { entry: HistoryRow }): VNode {
  const { ts, event, resource, shared, thread, server, reason, began, cause, forced } = entry;
  return (
    <tr>
      <td>
        <Ref name={resource} link={href("claim", resource)} />{" "}
        {shared && <span class="tag">shared</span>}
      </td>
      <td>
        <Who address={formatAddress(thread, server)} /> {VERBS[event]}{" "}
        {began && `${roughly(Date.parse(ts) - Date.parse(began))} `}
        {cause && <span class={`tag ${isGivenUp(cause) ? "plain" : "bad"}`}>{oneLine(cause)}</span>}
        {forced && (
          <>
            {" by "}
            <Who address={forced.by} />: {oneLine(forced.reason)}
          </>
        )}
        <p class="dim">{oneLine(reason)}</p>
      </td>
      <td class="dim">
        <time dateTime={ts}>{clockTime(Date.parse(ts))}</time>
      </td>
    </tr>
  );
}

export function HistoryView({ params }: ViewProps): VNode {
  const [resource, thread] = [params.q?.trim() || undefined, params.thread?.trim() || undefined];
  const live = useHistory({ resource, thread, before: params.before, n: PAGE_ROWS });
  const filters = (
    <>
      <Filter label="Resource, such as pr:27" />
      <Filter label="Thread" name="thread" />
    </>
  );
  const none = resource || thread ? "No entry matches." : "Nothing was held yet.";
  return (
    <Page title="History" aside={filters}>
      {!params.before && !live.error && <Timeline resource={resource} thread={thread} />}
      <Panel id="history" title="Newest first" empty={live.data?.entries.length === 0 && none}>
        <Loaded live={live}>
          {({ entries, before }): VNode => (
            <>
              <table class="history">
                <thead>
                  <tr>
                    <th scope="col">Resource</th>
                    <th scope="col">What happened</th>
                    <th scope="col">When</th>
                  </tr>
                </thead>
                <tbody>
                  {entries.toReversed().map((entry) => (
                    <Entry key={JSON.stringify(entry)} entry={entry} />
                  ))}
                </tbody>
              </table>
              <OlderPager older={before} />
            </>
          )}
        </Loaded>
      </Panel>
    </Page>
  );
}

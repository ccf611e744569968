import type { VNode } from "preact";
import { useContext } from "preact/hooks";
import { CurrentPulse, useCall } from "../live.ts";
import {
  Choices,
  ClaimsTable,
  Filter,
  figure,
  Loaded,
  PAGE_ROWS,
  Page,
  Pager,
  Panel,
  skipped,
} from "../parts/index.ts";
import { hrefWith, type ViewProps } from "../route.ts";

export function ClaimsView({ params }: ViewProps): VNode {
  const [match, queued, offset] = [params.q?.trim(), params.queued === "yes", skipped(params)];
  const live = useCall("holdings", { match, queued, offset, n: PAGE_ROWS });
  const held = useContext(CurrentPulse).snapshot?.counts.claims ?? 0;
  const isFiltered = Boolean(match) || queued;
  const choices = [
    { text: "All", link: hrefWith({ queued: "", skip: "" }), isCurrent: !queued },
    { text: "With a queue", link: hrefWith({ queued: "yes", skip: "" }), isCurrent: queued },
  ];
  const tools = (
    <>
      <Choices label="Which claims" choices={choices} />
      <Filter label="Filter by resource, thread or reason" />
    </>
  );
  const none = isFiltered ? "No claim matches." : "Nobody holds anything.";
  return (
    <Page title="Claims" aside={tools}>
      <Panel
        id="claims"
        title={isFiltered ? "Matching" : "Held"}
        count={live.data?.total}
        aside={isFiltered && <span class="dim">of {figure(held)} held</span>}
        empty={live.data?.total === 0 && none}
      >
        <Loaded live={live}>
          {({ claims, total }): VNode => (
            <>
              <ClaimsTable claims={claims} />
              <Pager skip={offset} total={total} />
            </>
          )}
        </Loaded>
      </Panel>
    </Page>
  );
}

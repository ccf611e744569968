import type { VNode } from "preact";
import { useCall } from "../live.ts";
import { ClaimsTable, Filter, Loaded, PAGE_ROWS, Page } from "../parts/index.ts";
import type { ViewProps } from "../route.ts";

export function ClaimsView({ params }: ViewProps): VNode {
  const live = useCall("snapshot", { match: params.q, n: PAGE_ROWS });
  return (
    <Page title="Claims" aside={<Filter label="Filter claims" />}>
      <div id="claims" class="panel">
        <Loaded live={live}>{({ claims }): VNode => <ClaimsTable claims={claims} />}</Loaded>
      </div>
    </Page>
  );
}

import type { VNode } from "preact";
import { useCall } from "../live.ts";
import {
  AttentionRows,
  isKind,
  KindChoices,
  Loaded,
  PAGE_ROWS,
  Page,
  Pager,
  Panel,
  skipped,
} from "../parts/index.ts";
import type { ViewProps } from "../route.ts";

export function AttentionView({ params }: ViewProps): VNode {
  const kind = isKind(params.kind) ? params.kind : undefined;
  const skip = skipped(params);
  return (
    <Page title="Needs a person">
      <Loaded live={useCall("attention", { kind })}>
        {({ items, ...tally }): VNode => (
          <>
            <KindChoices tally={tally} kind={kind} />
            <Panel
              id="attention"
              title="Oldest first"
              empty={items.length === 0 && `Nothing ${kind ? "of this kind " : ""}needs a person.`}
            >
              <AttentionRows items={items.slice(skip, skip + PAGE_ROWS)} />
              <Pager skip={skip} total={items.length} />
            </Panel>
          </>
        )}
      </Loaded>
    </Page>
  );
}

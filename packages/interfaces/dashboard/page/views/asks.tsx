import type { VNode } from "preact";
import { useContext } from "preact/hooks";
import { LIMITS, oneLine } from "../../../../base/core/index.ts";
import type { MessageRow } from "../../../../base/protocol/index.ts";
import { Answer, Send } from "../actions/index.ts";
import { call } from "../api.ts";
import { CurrentPulse, type Live, useCall, useLive } from "../live.ts";
import { Filter, Loaded, Message, PAGE_ROWS, Page, Pager, Panel, skipped } from "../parts/index.ts";
import type { ViewProps } from "../route.ts";
import { Conversation, Messages } from "./conversation.tsx";

const LATEST_SHOWN = 10;

/** The open asks between two other servers, which only the relay can list. */
function useAsksElsewhere(): Live<MessageRow[]> {
  const { snapshot } = useContext(CurrentPulse);
  const [own, isConnected] = [snapshot?.server, snapshot?.relay.state === "connected"];
  return useLive(
    async (signal) => {
      const asks = isConnected ? await call("unanswered", { fleet: true, minutes: 0 }, signal) : [];
      return asks.filter(({ from_server, to_server }) => from_server !== own && to_server !== own);
    },
    [own, isConnected],
  );
}

function OpenAsks({ skip }: { skip: number }): VNode {
  const end = skip + PAGE_ROWS;
  const here = useCall("snapshot", { n: Math.min(end, LIMITS.listRows) });
  const { data: elsewhere = [], error } = useAsksElsewhere();
  const total = here.data && here.data.counts.asks + elsewhere.length;
  const asks = [...(here.data?.asks ?? []), ...elsewhere]
    .sort((a, b) => a.created_ts.localeCompare(b.created_ts))
    .slice(skip, end);
  const row = (ask: MessageRow): VNode => (
    <Message key={`${ask.seq} ${ask.to_addr}`} message={ask} showsRef>
      {elsewhere.includes(ask) ? (
        <span class="tag plain">sealed for {ask.to_server}</span>
      ) : (
        <Answer ask={ask} />
      )}
    </Message>
  );
  return (
    <Panel id="asks" title="Open asks" count={total}>
      {error && <p class="failure">Those of other servers may be missing: {oneLine(error)}</p>}
      {total === 0 && <p class="empty">Every ask has its answer.</p>}
      <Loaded live={here}>{(): VNode => <ol class="rows">{asks.map(row)}</ol>}</Loaded>
      <Pager skip={skip} total={total ?? 0} />
    </Panel>
  );
}

function LatestMessages(): VNode {
  const live = useCall("log", { n: LATEST_SHOWN });
  const empty = live.data?.length === 0 && "No message yet.";
  return (
    <Panel id="latest" title="Latest messages" empty={empty}>
      <Loaded live={live}>
        {(messages): VNode => <Messages messages={messages.toReversed()} showsRefs />}
      </Loaded>
    </Panel>
  );
}

export function AsksView({ params }: ViewProps): VNode {
  const subject = params.q?.trim();
  const aside = (
    <>
      {!subject && <Send />}
      <Filter label="Find a conversation, such as pr:27" />
    </>
  );
  return (
    <Page title="Asks" aside={aside}>
      {subject ? (
        <Conversation key={subject} subject={subject} />
      ) : (
        <div class="columns">
          <OpenAsks skip={skipped(params)} />
          <LatestMessages />
        </div>
      )}
    </Page>
  );
}

import type { VNode } from "preact";
import { oneLine } from "../../../../base/core/index.ts";
import type { ClaimRow } from "../../../../base/protocol/index.ts";
import { Force } from "../actions/index.ts";
import { useCall } from "../live.ts";
import {
  Age,
  ClaimTags,
  Facts,
  holderOf,
  Loaded,
  PAGE_ROWS,
  Page,
  Pager,
  Panel,
  queueOf,
  Ref,
  skipped,
  TimeLeft,
  Timeline,
  Who,
} from "../parts/index.ts";
import { href, type ViewProps } from "../route.ts";

function Holding({ claim, id }: { claim: ClaimRow; id: string }): VNode {
  const facts = {
    Resource: <Ref name={claim.key} />,
    "Typed as": claim.resource !== claim.key && <code>{oneLine(claim.resource)}</code>,
    Holder: <Who address={holderOf(claim)} />,
    Reason: oneLine(claim.reason),
    "Held for": <Age since={claim.claimed_ts} />,
    "Time left": <TimeLeft claim={claim} />,
    Token: claim.token,
  };
  return (
    <Panel
      id={id}
      title="Held"
      aside={
        <span class="marks">
          <ClaimTags claim={claim} />
          <Force claim={claim} />
        </span>
      }
    >
      <Facts facts={facts} />
    </Panel>
  );
}

function Queue({ claim, id, skip }: { claim: ClaimRow; id: string; skip: number }): VNode {
  const queue = queueOf(claim);
  return (
    <Panel id={id} title="Queue" count={queue.length} empty={queue.length === 0 && "Nobody waits."}>
      <ol class="rows" style={{ counterReset: `place ${skip}` }}>
        {queue.slice(skip, skip + PAGE_ROWS).map(({ address, reason, joined }) => (
          <li key={`${address} ${joined}`}>
            <div class="line">
              <span class="place">
                <Who address={address} />
              </span>
              <span class="dim">
                <Age since={joined} />
              </span>
            </div>
            <p>{oneLine(reason)}</p>
          </li>
        ))}
      </ol>
      <Pager skip={skip} total={queue.length} />
    </Panel>
  );
}

/** A resource. It has several holders if it is bare, such as `pr:27`, or is held in both scopes. */
export function ClaimView({ id, params }: ViewProps): VNode {
  const live = useCall("holdings", { key: id });
  const held = live.data?.claims;
  // Only a held path says which checkout a relative one is of.
  const resource = (/^path:[^/:][^:]*$/.test(id) && held?.[0]?.key) || id;
  const talk = (
    <a class="button" href={href("conversation", id)}>
      Conversation
    </a>
  );
  return (
    <Page title={id} aside={talk}>
      <Loaded live={live}>
        {({ claims }): VNode | VNode[] =>
          claims.length === 0 ? (
            <p class="panel empty">Nobody holds this.</p>
          ) : (
            claims.map((claim, at) => (
              <div class="columns" key={`${claim.shared} ${claim.key}`}>
                <Holding id={`holding-${at}`} claim={claim} />
                <Queue id={`queue-${at}`} claim={claim} skip={skipped(params)} />
              </div>
            ))
          )
        }
      </Loaded>
      <Timeline resource={resource} held={held} />
    </Page>
  );
}

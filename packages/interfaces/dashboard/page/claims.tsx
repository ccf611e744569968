import type { VNode } from "preact";
import { useContext } from "preact/hooks";
import { formatAddress, oneLine } from "../../../base/core/index.ts";
import type { ClaimRow, Snapshot } from "../../../base/protocol/index.ts";
import { More, Now, Panel, Ref, roughly, Shown, Who } from "./parts.tsx";

const WAITERS_SHOWN = 5;
const LOW_SHARE = 0.2;

function TimeLeft({ claim }: { claim: ClaimRow }): VNode {
  const expiresAt = Date.parse(claim.expires_ts);
  const leftMs = expiresAt - useContext(Now);
  const share = Math.min(1, Math.max(0, leftMs / (expiresAt - Date.parse(claim.heartbeat_ts))));
  return (
    <div class={share < LOW_SHARE ? "left low" : "left"}>
      <time dateTime={claim.expires_ts}>{leftMs > 0 ? roughly(leftMs) : "ran out"}</time>
      <span class="meter">
        <span style={{ width: `${100 * share}%` }} />
      </span>
    </div>
  );
}

function Queue({ waiters }: Pick<ClaimRow, "waiters">): VNode {
  return (
    <ol class="queue">
      {waiters.slice(0, WAITERS_SHOWN).map((row) => {
        const address = "waiter" in row ? row.waiter : formatAddress(row.thread, row.server);
        return (
          <li class="place" key={address} title={oneLine(row.reason)}>
            <Who address={address} />
          </li>
        );
      })}
      {waiters.length > WAITERS_SHOWN && (
        <li>
          <More count={waiters.length - WAITERS_SHOWN} />
        </li>
      )}
    </ol>
  );
}

function Claim({ claim }: { claim: ClaimRow }): VNode {
  return (
    <tr>
      <td>
        <Ref name={claim.key} shown={claim.resource} />
        {claim.shared && <span class="tag">shared</span>}
        {claim.pickup && <span class="tag warn">to be confirmed</span>}
        <p class="dim clamp">{oneLine(claim.reason)}</p>
      </td>
      <td>
        <Who address={formatAddress(claim.holder, claim.server ?? null)} />
      </td>
      <td>
        <TimeLeft claim={claim} />
      </td>
      <td>{claim.waiters.length > 0 && <Queue waiters={claim.waiters} />}</td>
    </tr>
  );
}

export function Claims({ snapshot, match }: { snapshot: Snapshot; match: string }): VNode {
  const { claims, counts } = snapshot;
  const empty = match.trim() ? "No claim matches the filter." : "Nobody holds anything.";
  const aside = <Shown shown={claims.length} of={counts.claims} />;
  return (
    <Panel id="claims" title="Claims" aside={aside} empty={claims.length === 0 && empty}>
      <div class="scroll">
        <table>
          <thead>
            <tr>
              <th scope="col">Resource</th>
              <th scope="col">Holder</th>
              <th scope="col">Time left</th>
              <th scope="col">Queue</th>
            </tr>
          </thead>
          <tbody>
            {claims.map((claim) => (
              <Claim key={`${claim.shared} ${claim.key}`} claim={claim} />
            ))}
          </tbody>
        </table>
      </div>
    </Panel>
  );
}

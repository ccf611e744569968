import type { VNode } from "preact";
import { oneLine } from "../../../../base/core/index.ts";
import type { ClaimRow } from "../../../../base/protocol/index.ts";
import { Force } from "../actions/index.ts";
import { useNow } from "../live.ts";
import { href } from "../route.ts";
import { Ref, Who } from "./links.tsx";
import { More } from "./paging.tsx";
import { holderOf, queueOf } from "./queue.ts";
import { roughly } from "./time.tsx";

const WAITERS_SHOWN = 3;
const LOW_SHARE = 0.2;

export function TimeLeft({ claim }: { claim: ClaimRow }): VNode {
  const expiresAt = Date.parse(claim.expires_ts);
  const leftMs = expiresAt - useNow();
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

export function ClaimTags({ claim }: { claim: ClaimRow }): VNode {
  return (
    <>
      {claim.shared && <span class="tag">shared</span>}{" "}
      {claim.pickup && <span class="tag warn">to be confirmed</span>}
    </>
  );
}

function ClaimLine({ claim }: { claim: ClaimRow }): VNode {
  const queue = queueOf(claim);
  const link = href("claim", claim.key);
  return (
    <tr>
      <td>
        {/* Not as typed: a path may be relative, and then two files look alike. */}
        <Ref name={claim.key} link={link} /> <ClaimTags claim={claim} />
        <p class="dim">{oneLine(claim.reason)}</p>
      </td>
      <td>
        <Who address={holderOf(claim)} />
      </td>
      <td>
        <TimeLeft claim={claim} />
      </td>
      <td>
        <div class="line">
          <div>
            {queue.length > 0 && (
              <ol class="queue">
                {queue.slice(0, WAITERS_SHOWN).map(({ address }, at) => (
                  <li class="place" key={`${at} ${address}`}>
                    <Who address={address} />
                  </li>
                ))}
              </ol>
            )}
            <More count={queue.length - WAITERS_SHOWN} link={link} />
          </div>
          <Force claim={claim} />
        </div>
      </td>
    </tr>
  );
}

export function ClaimsTable({ claims }: { claims: ClaimRow[] }): VNode {
  return (
    <table class="claims">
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
          <ClaimLine key={`${claim.shared} ${claim.key}`} claim={claim} />
        ))}
      </tbody>
    </table>
  );
}

import type { VNode } from "preact";
import type { FleetRow } from "../../../../base/protocol/index.ts";
import { call } from "../api.ts";
import { useLive, useOwnServer } from "../live.ts";
import { href } from "../route.ts";
import type { KnownThread } from "../threads.ts";
import { Loaded, Panel } from "./layout.tsx";
import { figure, More } from "./paging.tsx";

const ACTIVITIES = {
  working: ["good", "working"],
  waiting: ["warn", "waits on its user"],
  idle: ["plain", "idle"],
  gone: ["plain", "gone"],
};

/** What a thread last did says nothing once it has ended, or its server is offline. */
export function ThreadTag({ thread }: { thread: KnownThread }): VNode | null {
  const { state, isOffline, activity } = thread;
  if (state !== "active") return <span class="tag plain">{state}</span>;
  if (isOffline) return <span class="tag bad">offline</span>;
  const [tone, text] = activity ? ACTIVITIES[activity] : [];
  return text ? <span class={`tag ${tone}`}>{text}</span> : null;
}

function ServerLine({ row: { server, online, peers, you } }: { row: FleetRow }): VNode {
  const [tone, state] = online ? ["good", "online"] : ["bad", "offline"];
  return (
    <li class="line">
      <a href={href("fleet", server)}>
        <b>{server}</b>{" "}
        <span class="dim">
          · {figure(peers)} joined{you && " · this server"}
        </span>
      </a>
      {online === null ? (
        <span class="state">unknown</span>
      ) : (
        <span class={`state ${tone}`}>{state}</span>
      )}
    </li>
  );
}

/** Every server of the relay, those that are offline first. */
export function ServersPanel({ most = Infinity }: { most?: number }): VNode {
  const hasRelay = useOwnServer() !== null;
  const live = useLive(async (signal) => (hasRelay ? call("servers", {}, signal) : []), [hasRelay]);
  const empty = !hasRelay && "This server has no relay.";
  const count = hasRelay ? live.data?.length : undefined;
  return (
    <Panel id="servers" title="Servers" count={count} link={href("fleet")} empty={empty}>
      <Loaded live={live}>
        {(servers): VNode => (
          <>
            <ul class="rows">
              {servers
                .toSorted((a, b) => Number(a.online) - Number(b.online))
                .slice(0, most)
                .map((row) => (
                  <ServerLine key={row.server} row={row} />
                ))}
            </ul>
            <More count={servers.length - most} link={href("fleet")} />
          </>
        )}
      </Loaded>
    </Panel>
  );
}

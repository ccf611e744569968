import type { VNode } from "preact";
import { oneLine } from "../../core/text.ts";
import type { PeerRow } from "../../protocol/operations/space.ts";
import type { View } from "../view.ts";
import { figure, Panel, Who } from "./parts.tsx";

const MEMBERS_SHOWN = 20;

type Member = Pick<PeerRow, "thread" | "activity"> & { description?: string };

interface Server {
  name: string;
  state: "this server" | "online" | "offline" | "unknown";
  members: Member[];
}

/** This server first, with its threads that have not joined. */
function byServer({ snapshot, threads }: View): Server[] {
  const own: Server = { name: snapshot.server ?? "local", state: "this server", members: [] };
  const servers = new Map([[snapshot.server, own]]);
  for (const peer of snapshot.peers) {
    const heard = peer.online ? "online" : "offline";
    const state = snapshot.relay.state === "connected" ? heard : "unknown";
    const server = servers.get(peer.server) ?? { name: peer.server, state, members: [] };
    server.members.push(peer);
    servers.set(peer.server, server);
  }
  own.members = [...own.members, ...threads];
  return [...servers.values()].filter(({ members }) => members.length > 0);
}

const TONES = { "this server": "good", online: "good", offline: "bad", unknown: "" };

export function Peers({ view }: { view: View }): VNode {
  const servers = byServer(view);
  return (
    <Panel id="peers" title="Peers" empty={servers.length === 0 && "No thread has called yet."}>
      <ul class="scroll rows">
        {servers.map(({ name, state, members }) => (
          <li key={`${name} ${state}`}>
            <div class="line">
              <h3>{name}</h3>
              <span class={`state ${TONES[state]}`}>{state}</span>
            </div>
            {members.slice(0, MEMBERS_SHOWN).map(({ thread, description, activity }) => (
              <div class="member" key={thread}>
                <Who address={thread} />
                <span class="dim">
                  {description === undefined ? "not joined" : oneLine(description)}
                </span>
                {activity && <span class="tag">{activity}</span>}
              </div>
            ))}
            {members.length > MEMBERS_SHOWN && (
              <p class="dim">and {figure(members.length - MEMBERS_SHOWN)} more</p>
            )}
          </li>
        ))}
      </ul>
    </Panel>
  );
}

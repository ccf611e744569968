import type { VNode } from "preact";
import { oneLine } from "../../../base/core/index.ts";
import type { PeerRow } from "../../../base/protocol/index.ts";
import type { View } from "../view.ts";
import { More, Panel, Who } from "./parts.tsx";

const PEERS_SHOWN = 20;

const TONES = { "this server": "good", online: "good", offline: "bad", unknown: "" };

interface Server {
  name: string;
  state: keyof typeof TONES;
  peers: PeerRow[];
  /** Threads that are not in the shared space. Only this server's are known. */
  others: string[];
}

/** This server first. */
function byServer({ snapshot, threads }: View): Server[] {
  const name = snapshot.server ?? "local";
  const others = threads.map(({ thread }) => thread);
  const own: Server = { name, state: "this server", peers: [], others };
  const servers = new Map([[snapshot.server, own]]);
  for (const peer of snapshot.peers) {
    const heard = peer.online ? "online" : "offline";
    const state = snapshot.relay.state === "connected" ? heard : "unknown";
    const server = servers.get(peer.server) ?? { name: peer.server, state, peers: [], others: [] };
    server.peers.push(peer);
    servers.set(peer.server, server);
  }
  return [...servers.values()].filter(({ peers, others }) => peers.length + others.length > 0);
}

function ServerCard({ server: { name, state, peers, others } }: { server: Server }): VNode {
  return (
    <li>
      <div class="line">
        <h3>{name}</h3>
        <span class={`state ${TONES[state]}`}>{state}</span>
      </div>
      {peers.slice(0, PEERS_SHOWN).map(({ thread, description, activity }) => (
        <div class="member" key={thread}>
          <Who address={thread} />
          <span class="dim">{oneLine(description)}</span>
          {activity && <span class="tag">{activity}</span>}
        </div>
      ))}
      <More count={peers.length - PEERS_SHOWN} />
      {others.length > 0 && (
        <div class="others">
          <span class="dim">Not joined:</span>
          {others.slice(0, PEERS_SHOWN).map((thread) => (
            <Who key={thread} address={thread} />
          ))}
          <More count={others.length - PEERS_SHOWN} />
        </div>
      )}
    </li>
  );
}

export function Peers({ view }: { view: View }): VNode {
  const servers = byServer(view);
  return (
    <Panel id="peers" title="Peers" empty={servers.length === 0 && "No thread has called yet."}>
      <ul class="scroll rows">
        {servers.map((server) => (
          <ServerCard key={`${server.name} ${server.state}`} server={server} />
        ))}
      </ul>
    </Panel>
  );
}

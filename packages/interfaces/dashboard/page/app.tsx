import type { VNode } from "preact";
import { type Addressed, useAddress } from "./address.ts";
import { BoardPanel } from "./board.tsx";
import { Claims } from "./claims.tsx";
import { Header, Totals, Warning } from "./header.tsx";
import { useLive, useNow } from "./live.ts";
import { Asks, Conversation } from "./messages.tsx";
import { Now, OpenRef } from "./parts.tsx";
import { Peers } from "./peers.tsx";
import { Timeline } from "./timeline.tsx";

function Unlock({ address }: { address: Addressed }): VNode {
  return (
    <main class="unlock">
      <form
        class="panel"
        onSubmit={(event): void => {
          event.preventDefault();
          address.unlock(String(new FormData(event.currentTarget).get("key")));
        }}
      >
        <h1>
          {address.key ? "That key does not open this dashboard" : "This dashboard needs a key"}
        </h1>
        <p class="dim">
          Each run of <code>bus dashboard</code> prints a link with a new key. Open it, or paste it
          here.
        </p>
        <input name="key" type="password" aria-label="Key" autocomplete="off" />
        <button type="submit">Open</button>
      </form>
    </main>
  );
}

export function App(): VNode {
  const address = useAddress();
  const { key, focus, choose } = address;
  const live = useLive(key, focus);
  const now = useNow(live.skewMs);
  if (live.state === "locked") return <Unlock address={address} />;
  const { view } = live;
  const openRef = (ref: string): void => {
    choose({ ref });
    document.getElementById("conversation-title")?.focus();
  };
  return (
    <Now.Provider value={now}>
      <OpenRef.Provider value={openRef}>
        <Header live={live} match={focus.match} filter={(match): void => choose({ match })} />
        <Warning live={live} />
        {view && (
          <main>
            <Totals snapshot={view.snapshot} />
            <div class="column">
              <Claims snapshot={view.snapshot} match={focus.match} />
              <Timeline tracks={view.timeline} />
            </div>
            <div class="column">
              <Asks snapshot={view.snapshot} />
              <Conversation conversation={view.conversation} />
              <Peers view={view} />
            </div>
            {view.board && (
              <BoardPanel board={view.board} choose={(project): void => choose({ project })} />
            )}
          </main>
        )}
      </OpenRef.Provider>
    </Now.Provider>
  );
}

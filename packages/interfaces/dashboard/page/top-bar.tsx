import type { VNode } from "preact";
import { useContext } from "preact/hooks";
import { oneLine } from "../../../base/core/index.ts";
import { ActingAs } from "./actions/index.ts";
import { CurrentPulse } from "./live.ts";
import { Age } from "./parts/index.ts";
import { go, href, type ViewName } from "./route.ts";
import { useShortcut } from "./shortcuts.ts";

const TABS: ViewName[] = ["overview", "claims", "board", "asks", "fleet", "history"];

const RELAY = {
  connected: ["good", "Relay connected"],
  down: ["bad", "Relay down"],
  refused: ["bad", "Relay refuses this server"],
  off: ["", "No relay"],
};

function Tab({ view, isCurrent }: { view: ViewName; isCurrent: boolean }): VNode {
  const key = String(TABS.indexOf(view) + 1);
  useShortcut(key, () => go(href(view)));
  return (
    <a href={href(view)} aria-current={isCurrent && "page"} aria-keyshortcuts={key}>
      {view}
      <span class="key" aria-hidden="true">
        {key}
      </span>
    </a>
  );
}

/** Says why what is shown may be out of date. */
function Warning(): VNode | null {
  const { state, snapshot, trouble = "" } = useContext(CurrentPulse);
  if (state === "away") {
    return (
      <p class="warning">
        <span role="alert">
          <strong>Out of date:</strong> {oneLine(trouble)}
        </span>
        {snapshot && (
          <span>
            This is <Age since={snapshot.ts} /> old
          </span>
        )}
      </p>
    );
  }
  if (snapshot?.relay.state !== "down" && snapshot?.relay.state !== "refused") return null;
  return (
    <p class="warning">
      <span role="alert">
        <strong>What is shared is as last heard, and the history lacks it:</strong>{" "}
        {oneLine(snapshot.relay.why ?? "")}
      </span>
    </p>
  );
}

/** It stays in view, and so does its warning. */
export function TopBar({ tab }: { tab: ViewName }): VNode {
  const { state, snapshot } = useContext(CurrentPulse);
  const isLive = state === "live";
  const [tone, relay] = snapshot && isLive ? RELAY[snapshot.relay.state] : [];
  return (
    <header class="top">
      <div class="top-row">
        <p class="brand">
          <img src="icon.svg" alt="" /> bus <span class="dim">{snapshot?.server}</span>
        </p>
        <nav aria-label="Views">
          {TABS.map((view) => (
            <Tab key={view} view={view} isCurrent={view === tab} />
          ))}
        </nav>
        <div class="states" role="status">
          <ActingAs />
          {relay && <span class={`state ${tone}`}>{relay}</span>}
          <span class={`state ${isLive ? "good" : ""}`}>{isLive ? "Live" : "Connecting"}</span>
        </div>
      </div>
      <Warning />
    </header>
  );
}

import type { VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { oneLine } from "../../../base/core/index.ts";
import type { Snapshot } from "../../../base/protocol/index.ts";
import type { Live } from "./live.ts";
import { figure } from "./parts.tsx";

const RELAY = {
  connected: ["good", "Relay connected"],
  down: ["bad", "Relay down"],
  refused: ["bad", "Relay refuses this server"],
  off: ["", "No relay"],
};

interface HeaderProps {
  live: Live;
  match: string;
  filter(match: string): void;
}

export function Header({ live, match, filter }: HeaderProps): VNode {
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => {
    const focusOnSlash = (event: KeyboardEvent): void => {
      if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
      event.preventDefault();
      input.current?.focus();
    };
    addEventListener("keydown", focusOnSlash);
    return (): void => removeEventListener("keydown", focusOnSlash);
  }, []);
  const snapshot = live.view?.snapshot;
  const isLive = live.state === "live";
  const [tone, relay] = snapshot && isLive ? RELAY[snapshot.relay.state] : [];
  return (
    <header class="top">
      <h1>
        <img src="icon.svg" alt="" /> bus <span class="dim">{snapshot?.server}</span>
      </h1>
      <input
        ref={input}
        type="search"
        value={match}
        maxLength={200}
        placeholder="Filter claims  /"
        aria-label="Filter claims"
        onInput={(event): void => filter(event.currentTarget.value)}
      />
      <div class="states" role="status">
        {relay && (
          <span class={`state ${tone}`} title={snapshot?.relay.url ?? undefined}>
            {relay}
          </span>
        )}
        <span class={`state ${isLive ? "good" : ""}`}>{isLive ? "Live" : "Connecting"}</span>
      </div>
    </header>
  );
}

/** Says why what is shown may be out of date. */
export function Warning({ live: { state, view, trouble = "" } }: { live: Live }): VNode | null {
  const relay = view?.snapshot.relay;
  const cutOff = relay?.state === "down" || relay?.state === "refused";
  if (state !== "away" && !cutOff) return null;
  const [what, why] =
    state === "away"
      ? ["This page is out of date, and keeps trying.", trouble]
      : ["Shared claims and peers are as last heard.", relay?.why ?? ""];
  return (
    <p class="warning" role="alert">
      <strong>{what}</strong> {oneLine(why)}
    </p>
  );
}

export function Totals({ snapshot: { counts, peers } }: { snapshot: Snapshot }): VNode {
  const totals = [
    { name: "Claims", count: counts.claims },
    { name: "Waiting", count: counts.waiters },
    { name: "Unanswered", count: counts.asks },
    { name: "Peers", count: peers.length },
    { name: "Dead letters", count: counts.dead_letters },
  ];
  return (
    <dl class="totals">
      {totals.map(({ name, count }) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{figure(count)}</dd>
        </div>
      ))}
    </dl>
  );
}

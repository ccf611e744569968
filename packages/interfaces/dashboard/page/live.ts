import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import type { Focus, View } from "../view.ts";

const TYPING_MS = 100;
const RETRY_MS = 1_000;
/** A busy server is asked again only after this long, and spends a fifth of its time on us at most. */
const REST = { leastMs: 250, timesTheWork: 4 };
/** Longer than the server waits for an event. A laptop that slept may never get its answer. */
const ANSWER_MS = 30_000;

export interface Live {
  state: "connecting" | "live" | "away" | "locked";
  /** The last one that came. */
  view?: View;
  trouble?: string;
  /** How far the server's clock is ahead of this device's. */
  skewMs: number;
}

class Locked extends Error {}

function pause(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

async function get(path: string, key: string, signal: AbortSignal): Promise<Response> {
  if (!/^[\w-]+$/.test(key)) throw new Locked();
  const response = await fetch(path, {
    headers: { authorization: `Bearer ${key}` },
    signal: AbortSignal.any([signal, AbortSignal.timeout(ANSWER_MS)]),
  }).catch(() => {
    throw new Error("bus dashboard does not answer. Is it still running?");
  });
  if (response.status === 401) throw new Locked();
  if (!response.ok) throw new Error((await response.json()).error.message);
  return response;
}

/** Fetches the view, waits for an event, and fetches it again, until `signal` aborts. */
async function follow(
  key: string,
  focus: Focus,
  signal: AbortSignal,
  show: (news: Partial<Live>) => void,
): Promise<void> {
  if (focus.match !== "") await pause(TYPING_MS);
  while (!signal.aborted) {
    try {
      const askedAt = performance.now();
      const response = await get(`view?${new URLSearchParams({ ...focus })}`, key, signal);
      const view: View = await response.json();
      show({ state: "live", view, skewMs: Date.parse(view.snapshot.ts) - Date.now() });
      await pause(Math.max(REST.leastMs, REST.timesTheWork * (performance.now() - askedAt)));
      await get(`change?after=${view.snapshot.stream_id}`, key, signal);
    } catch (error) {
      if (error instanceof Locked) return show({ state: "locked" });
      show({ state: "away", trouble: error instanceof Error ? error.message : "" });
      await pause(RETRY_MS);
    }
  }
}

export function useLive(key: string, { match, ref, project }: Focus): Live {
  const [live, setLive] = useState<Live>({ state: "connecting", skewMs: 0 });
  // A plain effect would wait for the empty page to be drawn first.
  useLayoutEffect(() => {
    const aborter = new AbortController();
    const { signal } = aborter;
    void follow(key, { match, ref, project }, signal, (news) => {
      if (!signal.aborted) setLive((before) => ({ ...before, ...news }));
    });
    return (): void => aborter.abort();
  }, [key, match, ref, project]);
  return live;
}

/** The server's time. Whatever uses it is drawn again every second. */
export function useNow(skewMs: number): number {
  const [, setTicks] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setTicks((ticks) => ticks + 1), 1_000);
    return (): void => clearInterval(timer);
  }, []);
  return Date.now() + skewMs;
}

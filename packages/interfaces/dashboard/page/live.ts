import { createContext } from "preact";
import { useContext, useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type {
  ArgumentsOf,
  OperationName,
  ResultOf,
  Snapshot,
} from "../../../base/protocol/index.ts";
import { ask, call, Locked, messageOf } from "./api.ts";

// One request waits a moment for the server's next event. Its answer is a beat, at which what is
// shown is read again.

const BETWEEN_BEATS_MS = 300;
/** A brief claim of another server may make no event here, so this many beats count as one. */
const QUIET_BEATS = 10;
const RETRY_MS = 1_000;
/** Longer than `bus dashboard` waits for the server. A laptop that slept may never get its answer. */
const ANSWER_MS = 6_000;
/** A slow read rests in proportion, so that it takes a fifth of the server's time at most. */
const REST = { timesTheWork: 4, mostMs: 2_000 };

export interface Pulse {
  state: "connecting" | "live" | "away" | "locked";
  /** The last that came. It has the totals, and no lists. */
  snapshot?: Snapshot;
  trouble?: string;
  /** How far the server's clock is ahead of this device's. */
  skewMs: number;
}

export interface Live<Data> {
  /** The last that came. */
  data?: Data;
  /** Why the last read failed, if it did. */
  error?: string;
}

const CONNECTING: Pulse = { state: "connecting", skewMs: 0 };

export const CurrentPulse = createContext(CONNECTING);

/** When to read again: at every beat, or only at one that brings an event. */
type Cue = "beat" | "event";

const cues = new EventTarget();

/** Reads again all that is shown. */
export function refresh(): void {
  for (const cue of ["beat", "event"]) cues.dispatchEvent(new Event(cue));
}

function next(cue: Cue, signal: AbortSignal): Promise<unknown> {
  return new Promise((resolve) => cues.addEventListener(cue, resolve, { once: true, signal }));
}

function pause(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

async function followServer(show: (news: Partial<Pulse>) => void): Promise<void> {
  let [query, quietBeats] = ["", 0];
  for (;;) {
    try {
      const signal = AbortSignal.timeout(ANSWER_MS);
      const snapshot = await ask<Snapshot>(`pulse${query}`, { signal });
      show({ state: "live", snapshot, skewMs: Date.parse(snapshot.ts) - Date.now() });
      const asked = query;
      query = `?after=${snapshot.stream_id}`;
      if (query !== asked || ++quietBeats % QUIET_BEATS === 0) refresh();
      else cues.dispatchEvent(new Event("beat"));
      await pause(BETWEEN_BEATS_MS);
    } catch (error) {
      if (error instanceof Locked) return show({ state: "locked" });
      show({ state: "away", trouble: messageOf(error) });
      query = "";
      await pause(RETRY_MS);
    }
  }
}

/** Follows the server for as long as `key` opens it. */
export function usePulse(key: string): Pulse {
  const [pulse, setPulse] = useState(CONNECTING);
  // A plain effect would wait for the empty page to be drawn first.
  useLayoutEffect(() => {
    setPulse(CONNECTING);
    void followServer((news) => setPulse((before) => ({ ...before, ...news })));
  }, [key]);
  return pulse;
}

/** What `read` gives, kept up to date. It starts over when one of `inputs` changes. */
export function useLive<Data>(
  read: (signal: AbortSignal) => Promise<Data>,
  inputs: unknown[],
  cue: Cue = "beat",
): Live<Data> {
  const [live, setLive] = useState<Live<Data>>({});
  // Calls to a frozen server would use up the browser's few connections.
  const isAway = useContext(CurrentPulse).state === "away";
  const question = JSON.stringify(inputs);
  const answered = useRef(question);
  useLayoutEffect(() => {
    // While the next answer is on its way the last one stays, unless there will be none.
    const fail = (error: string): void => {
      const isOutdated = answered.current !== question;
      setLive((before) => (isOutdated ? { error } : { ...before, error }));
    };
    if (isAway) return fail("This cannot be read while the server is away.");
    const wanted = new AbortController();
    const { signal } = wanted;
    const follow = async (): Promise<void> => {
      while (!signal.aborted) {
        let due = next(cue, signal);
        const startedAt = performance.now();
        try {
          const data = await read(signal);
          if (signal.aborted) return;
          answered.current = question;
          setLive({ data });
        } catch (error) {
          if (signal.aborted) return;
          fail(messageOf(error));
          due = next("beat", signal);
        }
        await pause(Math.min(REST.mostMs, REST.timesTheWork * (performance.now() - startedAt)));
        await due;
      }
    };
    void follow();
    return (): void => wanted.abort();
  }, [isAway, question]);
  return live;
}

export function useCall<Name extends OperationName>(
  op: Name,
  input: ArgumentsOf<Name>,
): Live<ResultOf<Name>> {
  return useLive((signal) => call(op, input, signal), [op, input]);
}

/** This server's name, if it has a relay. */
export function useOwnServer(): string | null {
  return useContext(CurrentPulse).snapshot?.server ?? null;
}

/** The server's time. Whatever uses it is drawn again every second. */
export function useNow(): number {
  const [, setTicks] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setTicks((ticks) => ticks + 1), 1_000);
    return (): void => clearInterval(timer);
  }, []);
  return Date.now() + useContext(CurrentPulse).skewMs;
}

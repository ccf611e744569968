import { type Context, Hono } from "hono";
import { type Clock, ignore, pause } from "../../packages/base/system/index.ts";
import type { Backend } from "../journal/index.ts";
import type { Term } from "../term/index.ts";
import type { Metrics } from "./metrics.ts";
import { askActive } from "./requests.ts";

/** One write answers every check that comes while it is under way, and for this long after. */
const FRESH_MS = 1_000;
/** Less than a typical prober waits, so that it sees a 503 and not its own timeout. */
const PATIENCE_MS = 2_000;

interface WatchedRelay {
  role: string;
  backend: Backend | undefined;
  /** The term that is serving, if one is. */
  term: Term | undefined;
}

/** What the relay's port serves over plain HTTP, to anyone. Probers use any method. */
export function pagesOf(relay: WatchedRelay, metrics: Metrics, clock: Clock): Hono {
  const isUp = (): boolean => relay.role === "standby" || relay.term !== undefined;
  const isWritable = sharedCheck(
    clock,
    () => relay.term?.run(ignore) ?? askActive(relay.backend, { op: "health" }),
  );
  return new Hono()
    .use((c, next) => {
      c.header("cache-control", "no-store");
      return next();
    })
    .all("/health", async (c) => {
      const writable = isUp() && (await isWritable()) && isUp();
      return jsonLine(c, { role: relay.role, writable }, writable ? 200 : 503);
    })
    .all("/metrics", async (c) => {
      const page = await metrics.scrape(relay.role, relay.term);
      return c.body(page, 200, { "content-type": metrics.contentType });
    })
    .notFound((c) => jsonLine(c, { error: "there are only /health and /metrics" }, 404));
}

function jsonLine(c: Context, value: object, status: 200 | 404 | 503): Response {
  return c.body(`${JSON.stringify(value)}\n`, status, { "content-type": "application/json" });
}

/** Says whether `write` succeeds in time. However many ask, it writes about once a second. */
function sharedCheck(clock: Clock, write: () => Promise<unknown>): () => Promise<boolean> {
  let verdict: Promise<boolean> | undefined;
  return (): Promise<boolean> => {
    if (verdict) return verdict;
    const written = write().then(
      () => true,
      () => false,
    );
    verdict = Promise.race([written, pause(clock, PATIENCE_MS).then(() => false)]);
    void written.then(async () => {
      await pause(clock, FRESH_MS);
      verdict = undefined;
    });
    return verdict;
  };
}

import type { Clock } from "../../packages/base/system/clock.ts";
import type { Relay } from "../relay.ts";
import { Health } from "./health.ts";
import type { Metrics } from "./metrics.ts";

export interface Page {
  status: number;
  type: string;
  body: string;
}

export function jsonPage(status: number, value: object): Page {
  return { status, type: "application/json", body: `${JSON.stringify(value)}\n` };
}

/** What the relay's port serves over plain HTTP, to anyone. */
export function pagesOf(
  relay: Relay,
  metrics: Metrics,
  clock: Clock,
): (path: string) => Promise<Page> {
  const health = new Health(relay, clock);
  return async (path: string): Promise<Page> => {
    if (path === "/metrics") {
      return { status: 200, type: metrics.contentType, body: await metrics.scrape(relay) };
    }
    if (path !== "/health") return jsonPage(404, { error: "there are only /health and /metrics" });
    const report = await health.check();
    return jsonPage(report.writable ? 200 : 503, report);
  };
}

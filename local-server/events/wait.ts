import { MINUTE, parseDuration } from "../../packages/base/core/duration.ts";
import type { Call } from "../base/call.ts";
import type { Stream } from "./stream.ts";

/** Serves `--wait`. The function that it returns waits, then says whether to look again. */
export function waiterOn(
  stream: Stream,
  wait: string | undefined,
  call: Call,
): () => Promise<boolean> {
  const { clock } = call.services;
  const until = clock.uptime() + (wait === undefined ? 0 : parseDuration("--wait", wait));
  return async () => {
    const leftMs = until - clock.uptime();
    return leftMs > 0 && stream.changed(Math.min(leftMs, MINUTE), call.signal());
  };
}

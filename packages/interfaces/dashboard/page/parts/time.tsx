import type { VNode } from "preact";
import { formatDuration } from "../../../../base/core/index.ts";
import { useNow } from "../live.ts";

/** A duration in its two largest units. */
export function roughly(ms: number): string {
  return (formatDuration(Math.max(0, ms)).match(/\d+\D/g) ?? []).slice(0, 2).join(" ");
}

export function clockTime(ms: number): string {
  return new Date(ms).toLocaleTimeString([], { timeStyle: "medium", hourCycle: "h23" });
}

export function Age({ since }: { since: string }): VNode {
  return (
    <time dateTime={since} title={new Date(since).toLocaleString()}>
      {roughly(useNow() - Date.parse(since))}
    </time>
  );
}

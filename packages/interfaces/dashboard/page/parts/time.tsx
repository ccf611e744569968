import type { VNode } from "preact";
import { formatDuration } from "../../../../base/core/index.ts";
import { useNow } from "../live.ts";

/** A duration in its two largest units. */
export function roughly(ms: number): string {
  return (formatDuration(Math.max(0, ms)).match(/\d+\D/g) ?? []).slice(0, 2).join(" ");
}

/** In the reader's time zone, with the date unless that is today. */
export function clockTime(ms: number): string {
  const moment = new Date(ms);
  const time = moment.toLocaleTimeString([], { timeStyle: "medium", hourCycle: "h23" });
  const isToday = moment.toDateString() === new Date().toDateString();
  return isToday ? time : `${moment.toLocaleDateString([], { dateStyle: "medium" })} ${time}`;
}

export function Age({ since }: { since: string }): VNode {
  return (
    <time dateTime={since} title={new Date(since).toLocaleString()}>
      {roughly(useNow() - Date.parse(since))}
    </time>
  );
}

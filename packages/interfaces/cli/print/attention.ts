import { formatDuration, MINUTE } from "../../../base/core/index.ts";
import type { AttentionItem, AttentionList } from "../../../base/protocol/index.ts";
import type { Lines } from "./printer.ts";

/** Past a minute, without its seconds. */
export function ageOf(since: string): string {
  const ms = Math.max(0, Date.now() - Date.parse(since));
  return formatDuration(ms < MINUTE ? ms : ms - (ms % MINUTE));
}

function itemLines({ since, summary, detail, server, command }: AttentionItem): string[] {
  return [
    `${summary}  (${ageOf(since)})`,
    ...(detail === null ? [] : [`  > ${detail}`]),
    `  ${command}${server === null ? "" : `  # on ${server}`}`,
  ];
}

export function printAttention({ items }: AttentionList): Lines {
  return items.length === 0 ? "nothing needs a person" : items.flatMap(itemLines);
}

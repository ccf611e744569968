import type { VNode } from "preact";
import { oneLine } from "../../../../base/core/index.ts";

/** Users' text, with its lines kept. */
export function Prose({ text }: { text: string }): VNode {
  return <p class="prose">{text.split(/\r?\n/).map(oneLine).join("\n")}</p>;
}

import type { VNode } from "preact";
import { oneLine } from "../../../../base/core/index.ts";
import type { ClaimRow } from "../../../../base/protocol/index.ts";
import { holderOf, queueOf } from "../parts/queue.ts";
import { ActionButton } from "./acting.tsx";
import type { PageAction } from "./dialog.tsx";
import { Line } from "./fields.tsx";

/** The token keeps it to the holding that the reader saw, whoever has the resource by then. */
export function Force({ claim }: { claim: ClaimRow }): VNode {
  const { key, token, shared } = claim;
  const [holder, [next]] = [holderOf(claim), queueOf(claim)];
  const action: PageAction = {
    verb: "Force",
    title: `Take ${key} from ${holder}?`,
    isHarsh: true,
    form: (
      <>
        <blockquote>{oneLine(claim.reason)}</blockquote>
        <p>
          This cannot be undone, and {holder} may still be at work on it.
          {next && ` ${next.address} is first in the queue.`}
        </p>
        <Line name="reason" label="Reason, which the holder is told" isRequired />
      </>
    ),
    async run({ reason }, change) {
      const seen = { resource: key, token, shared, local: !shared };
      const { granted_to } = await change("release", { ...seen, force: true, reason });
      return `Took ${key} from ${holder}${granted_to.length > 0 ? `. It went to ${granted_to.join(", ")}` : ""}`;
    },
  };
  return <ActionButton action={action} />;
}

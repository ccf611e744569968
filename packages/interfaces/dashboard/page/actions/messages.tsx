import type { VNode } from "preact";
import { oneLine } from "../../../../base/core/index.ts";
import { fieldsOf, label } from "../../../../base/core/messages/index.ts";
import type { MessageRow, SendReceipt } from "../../../../base/protocol/index.ts";
import { ActionButton } from "./acting.tsx";
import type { Action } from "./dialog.tsx";
import { Choice, Line, Lines, ThreadField } from "./fields.tsx";

function sent(receipts: SendReceipt[]): string {
  return receipts.map(({ kind, seq, to }) => `Sent ${kind} ${label(seq)} to ${to}`).join(". ");
}

export function Answer({ ask }: { ask: MessageRow }): VNode | null {
  if (ask.ack_required === 0 || ask.state === "answered") return null;
  const action: Action = {
    verb: "Answer",
    title: `Answer ${ask.from_thread}`,
    form: (
      <>
        <blockquote>{Object.values(fieldsOf(ask)).map(oneLine).join("\n")}</blockquote>
        <Lines name="answer" label="Your answer" isRequired />
        <p class="dim">
          This closes {label(ask.seq)}, which was put to {ask.to_addr}.
        </p>
      </>
    ),
    run: async ({ answer = "" }, change) => sent(await change("ack", { ack_of: ask.seq, answer })),
  };
  return <ActionButton action={action} />;
}

interface SendProps {
  to?: string | undefined;
  /** A ref. */
  about?: string | undefined;
}

export function Send(given: SendProps): VNode {
  const action: Action = {
    verb: "Send",
    title: "Send a message",
    form: (
      <>
        <div class="pair">
          <ThreadField name="to" label="To" value={given.to} isRequired />
          <Choice name="kind" label="Kind" choices={["note", "question"]} />
        </div>
        <Line name="ref" label="About" value={given.about} />
        <Lines name="text" label="Text" isRequired />
        <p class="dim">
          A note waits for the end of the agent's turn. A question steers it at once, and must be
          about something, such as pr:27.
        </p>
      </>
    ),
    async run({ to = "", kind, ref, text = "" }, change) {
      if (kind === "note") return sent(await change("note", { to, ref, body: text }));
      if (!ref) throw new Error("Say what the question is about, such as pr:27 or task:AG-1");
      return sent(await change("question", { to, ref, ask: text }));
    },
  };
  return <ActionButton action={action} />;
}

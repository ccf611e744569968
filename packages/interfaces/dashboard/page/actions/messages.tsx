import type { VNode } from "preact";
import { fieldsOf, label, type MessageNumber } from "../../../../base/core/messages/index.ts";
import type { MessageRow, SendReceipt } from "../../../../base/protocol/index.ts";
import { call } from "../api.ts";
import { Prose } from "../parts/text.tsx";
import { ActionButton } from "./acting.tsx";
import type { PageAction } from "./dialog.tsx";
import { Choice, Line, Lines, ThreadField } from "./fields.tsx";

const RECENT_ACKS = 200;

function sent(receipts: SendReceipt[]): string {
  return receipts.map(({ kind, seq, to }) => `Sent ${kind} ${label(seq)} to ${to}`).join(". ");
}

interface SeenAsk {
  number: MessageNumber;
  from: string;
  to: string;
  text: string;
}

export function answer({ number, from, to, text }: SeenAsk): PageAction {
  return {
    verb: "Answer",
    title: `Answer ${from}`,
    form: (
      <>
        <blockquote>
          <Prose text={text} />
        </blockquote>
        <Lines name="answer" label="Your answer" isRequired />
        <p class="dim">
          This closes {label(number)}, which was put to {to}.
        </p>
      </>
    ),
    async run({ answer = "" }, change) {
      const acks = await call("log", { kind: "ack", n: RECENT_ACKS });
      const first = acks.find(({ ack_of }) => ack_of === number);
      // The same words are this answer's own first try, whose reply was lost.
      if (first && fieldsOf(first).answer !== answer.trim()) {
        throw new Error(
          `${first.from_thread} has answered meanwhile: ${fieldsOf(first).answer}. Nothing was sent`,
        );
      }
      return sent(await change("ack", { ack_of: number, answer }));
    },
  };
}

export function Answer({ ask }: { ask: MessageRow }): VNode | null {
  const { seq: number, from_thread: from, to_addr: to, body, ack_required, state } = ask;
  if (ack_required === 0 || state === "answered") return null;
  const text = [...Object.values(fieldsOf(ask)), body ?? ""].join("\n").trim();
  return <ActionButton action={answer({ number, from, to, text })} />;
}

interface SendProps {
  to?: string | undefined;
  /** A ref. */
  about?: string | undefined;
}

export function Send(given: SendProps): VNode {
  const action: PageAction = {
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

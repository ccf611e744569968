import type { VNode } from "preact";
import { useContext, useLayoutEffect, useRef } from "preact/hooks";
import { oneLine } from "../../../base/core/index.ts";
import { fieldsOf, label } from "../../../base/core/messages/index.ts";
import type { MessageRow, Snapshot } from "../../../base/protocol/index.ts";
import type { View } from "../view.ts";
import { Age, OpenRef, Panel, Ref, Shown, Who } from "./parts.tsx";

function Parties({ message }: { message: MessageRow }): VNode {
  return (
    <span class="parties">
      <Who address={message.from_thread} /> <span class="dim">→</span>{" "}
      <Who address={message.to_addr} />
    </span>
  );
}

export function Asks({ snapshot: { asks, counts } }: { snapshot: Snapshot }): VNode {
  const aside = <Shown shown={asks.length} of={counts.asks} />;
  const empty = asks.length === 0 && "Every ask has its answer.";
  return (
    <Panel id="asks" title="Unanswered asks" aside={aside} empty={empty}>
      <ol class="scroll rows">
        {asks.map((ask) => (
          <li key={ask.seq}>
            <div class="line">
              <Parties message={ask} />
              <span class="age">
                <Age since={ask.created_ts} />
              </span>
            </div>
            <p class="clamp">{oneLine(Object.values(fieldsOf(ask)).join(" · "))}</p>
            <p class="dim">
              {ask.kind} {label(ask.seq)} about {ask.ref !== null && <Ref name={ask.ref} />}
            </p>
          </li>
        ))}
      </ol>
    </Panel>
  );
}

function Message({ message }: { message: MessageRow }): VNode {
  const { kind, seq, ack_of, ack_required, body, state, created_ts } = message;
  const open = ack_required === 1 && state !== "answered" && state !== "failed";
  return (
    <li>
      <div class="line">
        <Parties message={message} />
        <span class="dim">
          <Age since={created_ts} /> ago
        </span>
      </div>
      {Object.entries(fieldsOf(message)).map(([name, text]) => (
        <p key={name}>
          <span class="dim">{name.replace("_", " ")}:</span> {oneLine(text)}
        </p>
      ))}
      {body !== null && <blockquote>{body.split("\n").map(oneLine).join("\n")}</blockquote>}
      <p class="dim">
        {kind} {label(seq)}
        {ack_of !== null && ` of ${label(ack_of)}`} · {state}
        {open && <span class="tag warn">awaits an ack</span>}
      </p>
    </li>
  );
}

export function Conversation({ conversation }: Pick<View, "conversation">): VNode {
  const { ref, messages } = conversation;
  const open = useContext(OpenRef);
  const list = useRef<HTMLOListElement>(null);
  // A new subject starts at its newest message.
  useLayoutEffect(() => list.current?.scrollTo(0, list.current.scrollHeight), [ref]);
  const picker = (
    <form
      onSubmit={(event): void => {
        event.preventDefault();
        open(String(new FormData(event.currentTarget).get("ref")));
      }}
    >
      <input
        key={ref}
        name="ref"
        defaultValue={ref}
        placeholder="pr:27"
        maxLength={1024}
        aria-label="Ref"
      />
    </form>
  );
  const empty = ref === "" ? "Choose a resource, or type a ref." : "No message is about this.";
  return (
    <Panel
      id="conversation"
      title="Conversation"
      aside={picker}
      empty={messages.length === 0 && empty}
    >
      <ol class="scroll rows" ref={list}>
        {messages.map((message) => (
          <Message key={message.seq} message={message} />
        ))}
      </ol>
    </Panel>
  );
}

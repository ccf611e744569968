import type { ComponentChildren, VNode } from "preact";
import { oneLine } from "../../../../base/core/index.ts";
import { fieldsOf, label } from "../../../../base/core/messages/index.ts";
import type { MessageRow } from "../../../../base/protocol/index.ts";
import { href } from "../route.ts";
import { Ref, Who } from "./links.tsx";
import { Prose } from "./text.tsx";
import { Age } from "./time.tsx";

export function Parties({ from, to }: { from: string; to: string }): VNode {
  return (
    <span class="parties">
      <Who address={from} /> <span class="dim">→</span> <Who address={to} />
    </span>
  );
}

interface MessageProps {
  message: MessageRow;
  /** In a list of several subjects: it leads to its conversation. */
  showsRef?: boolean | undefined;
  children?: ComponentChildren;
}

/** A row of `<ol class="rows">`. */
export function Message({ message, showsRef, children }: MessageProps): VNode {
  const { kind, seq, ref_key, ack_of, ack_required, body, state, created_ts } = message;
  const isOpen = ack_required === 1 && state !== "answered" && state !== "failed";
  return (
    <li>
      <div class="line">
        <Parties from={message.from_thread} to={message.to_addr} />
        <span class={isOpen ? "age" : "dim"}>
          <Age since={created_ts} />
        </span>
      </div>
      {Object.entries(fieldsOf(message)).map(([name, text]) => (
        <p key={name}>
          <span class="dim">{name.replace("_", " ")}:</span> {oneLine(text)}
        </p>
      ))}
      {body !== null && (
        <blockquote>
          <Prose text={body} />
        </blockquote>
      )}
      <div class="line">
        <p class="dim small">
          {kind} {label(seq)}
          {ack_of !== null && ` of ${label(ack_of)}`} · {state}
          {showsRef && ref_key !== null && (
            <>
              {" · "}
              <Ref name={ref_key} link={href("conversation", ref_key)} />
            </>
          )}
        </p>
        {children}
      </div>
    </li>
  );
}

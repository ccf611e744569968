import type { VNode } from "preact";
import type { MessageRow } from "../../../../base/protocol/index.ts";
import { Answer, Send } from "../actions/index.ts";
import { useCall } from "../live.ts";
import { Loaded, Message, PAGE_ROWS, Page, Panel, Ref } from "../parts/index.ts";
import { currentRoute, hrefWith, type ViewProps } from "../route.ts";

/** Earlier messages join those shown, so an answer still appears. Past this many, they get a page. */
const MOST_SHOWN = 500;

interface MessagesProps {
  messages: MessageRow[];
  showsRefs?: boolean;
}

/** Messages of this server, each open ask with its button. */
export function Messages({ messages, showsRefs }: MessagesProps): VNode {
  return (
    <ol class="rows">
      {messages.map((message) => (
        <Message key={`${message.seq} ${message.to_addr}`} message={message} showsRef={showsRefs}>
          <Answer ask={message} />
        </Message>
      ))}
    </ol>
  );
}

/** The messages about a ref, oldest first. */
export function Conversation({ subject }: { subject: string }): VNode {
  const { earlier, before } = currentRoute().params;
  const most = earlier ? MOST_SHOWN : PAGE_ROWS;
  const live = useCall("log", { ref: subject, before, n: most + 1 });
  const messages = live.data?.slice(-most) ?? [];
  const [first, last] = [messages[0], messages.at(-1)];
  const further = earlier ? { before: String(first?.seq) } : { earlier: "1" };
  // A relative path may mean a file in each of several repositories.
  const showsRefs = messages.some(({ ref_key }) => ref_key !== first?.ref_key);
  return (
    <Panel
      id="conversation"
      title="Conversation"
      aside={<Send to={last?.from_thread} about={last?.ref_key ?? subject} />}
      empty={live.data?.length === 0 && "No message on this server is about this."}
    >
      {live.data && live.data.length > most && (
        <a class="more" href={hrefWith(further)}>
          Show earlier messages
        </a>
      )}
      <Loaded live={live}>
        {(): VNode => <Messages messages={messages} showsRefs={showsRefs} />}
      </Loaded>
      {before && (
        <a class="more" href={hrefWith({ before: "" })}>
          Show the latest messages
        </a>
      )}
    </Panel>
  );
}

export function ConversationView({ id }: ViewProps): VNode {
  const isResource = /^[a-z]+:\S/.test(id);
  return (
    <Page title={id} heading={isResource ? <Ref name={id} /> : undefined}>
      <Conversation subject={id} />
    </Page>
  );
}

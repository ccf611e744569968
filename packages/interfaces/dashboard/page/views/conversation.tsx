import type { VNode } from "preact";
import { useCall } from "../live.ts";
import { Loaded, Message, PAGE_ROWS, Page, Panel } from "../parts/index.ts";
import type { ViewProps } from "../route.ts";

export function ConversationView({ id }: ViewProps): VNode {
  const live = useCall("log", { ref: id, n: PAGE_ROWS });
  const empty = live.data?.length === 0 && "No message is about this.";
  return (
    <Page title={id}>
      <Panel id="conversation" title="Conversation" empty={empty}>
        <Loaded live={live}>
          {(messages): VNode => (
            <ol class="rows">
              {messages.map((message) => (
                <Message key={message.seq} message={message} />
              ))}
            </ol>
          )}
        </Loaded>
      </Panel>
    </Page>
  );
}

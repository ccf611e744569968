import type { VNode } from "preact";
import { formatAddress, oneLine, splitAddress } from "../../../../base/core/index.ts";
import type { MessageRow } from "../../../../base/protocol/index.ts";
import { Answer, Send } from "../actions/index.ts";
import { call } from "../api.ts";
import { useCall, useLive, useOwnServer } from "../live.ts";
import {
  ClaimsTable,
  Facts,
  hueOf,
  Loaded,
  Message,
  OlderPager,
  PAGE_ROWS,
  Page,
  Pager,
  Panel,
  skipped,
  ThreadTag,
  Timeline,
} from "../parts/index.ts";
import { href, type ViewProps } from "../route.ts";
import { type KnownThread, useThreads } from "../threads.ts";

const MESSAGES = 20;

function About({ thread }: { thread: KnownThread | undefined }): VNode {
  if (!thread) return <p class="empty">It is no thread of this server, and has not joined.</p>;
  const { server, state, activity, isOffline, description, capabilities } = thread;
  const facts = {
    Server: server && <a href={href("fleet", server)}>{server}</a>,
    State: state === "active" && !activity && !isOffline ? state : <ThreadTag thread={thread} />,
    Joined: server && (description === null ? "no" : oneLine(description)),
    "Can do": oneLine(capabilities.join(", ")),
  };
  return <Facts facts={facts} />;
}

/** What it sent or was sent, newest first. One more than a page says that there are older ones. */
async function readMessages(
  address: string,
  before: string | undefined,
  signal: AbortSignal,
): Promise<MessageRow[]> {
  const page = { before, n: MESSAGES + 1 };
  const sent = await call("log", { from: address, ...page }, signal);
  const received = await call("log", { to: address, ...page }, signal);
  const bySeq = new Map([...sent, ...received].map((message) => [message.seq, message]));
  return [...bySeq.values()].sort((a, b) => a.created_ts.localeCompare(b.created_ts)).reverse();
}

function Messages({ address, before }: { address: string; before: string | undefined }): VNode {
  const live = useLive((signal) => readMessages(address, before, signal), [address, before]);
  const empty = live.data?.length === 0 && "This server has no message from it or to it.";
  return (
    <Panel id="messages" title="Messages" empty={empty}>
      <Loaded live={live}>
        {(messages): VNode => (
          <>
            <ol class="rows">
              {messages.slice(0, MESSAGES).map((message) => (
                <Message key={message.seq} message={message} showsRef>
                  <Answer ask={message} />
                </Message>
              ))}
            </ol>
            <OlderPager older={messages[MESSAGES] ? String(messages[MESSAGES - 1]?.seq) : null} />
          </>
        )}
      </Loaded>
    </Panel>
  );
}

export function ThreadView({ id, params }: ViewProps): VNode {
  const ownServer = useOwnServer();
  const { thread, server } = splitAddress(id);
  const address = server === ownServer ? thread : id;
  const offset = skipped(params);
  const held = useCall("holdings", { thread: address, offset, n: PAGE_ROWS });
  const own = held.data?.claims.filter(({ holder }) => holder === thread);
  const heading = (
    <span class="who hue" style={hueOf(id)}>
      {oneLine(address)}
    </span>
  );
  return (
    <Page title={address} heading={heading} aside={<Send to={address} />}>
      <div class="columns">
        <div class="column">
          <Panel id="about" title="Thread">
            <Loaded live={useThreads()}>
              {(threads): VNode => (
                <About thread={threads.find((one) => one.address === address)} />
              )}
            </Loaded>
          </Panel>
          <Panel
            id="claims"
            title="Holds or waits for"
            count={held.data?.total}
            empty={held.data?.total === 0 && "Nothing."}
          >
            <Loaded live={held}>
              {({ claims, total }): VNode => (
                <>
                  <ClaimsTable claims={claims} />
                  <Pager skip={offset} total={total} />
                </>
              )}
            </Loaded>
          </Panel>
          <Timeline thread={formatAddress(thread, server ?? ownServer)} held={own} />
        </div>
        <Messages address={address} before={params.before} />
      </div>
    </Page>
  );
}

import type { VNode } from "preact";
import { useContext } from "preact/hooks";
import { oneLine } from "../../../../base/core/index.ts";
import type { DeadLetter } from "../../../../base/protocol/index.ts";
import { CurrentPulse, useCall } from "../live.ts";
import { Age, Loaded, Message, OlderPager, PAGE_ROWS, Page, Panel } from "../parts/index.ts";
import type { ViewProps } from "../route.ts";

function Letter({ letter }: { letter: DeadLetter }): VNode {
  const retry = <code class="command dim">bus deadletter retry {letter.id}</code>;
  if (letter.kind === "message") {
    return (
      <Message message={letter.message} showsRef>
        {retry}
      </Message>
    );
  }
  const { stream, stream_id, envelope, group, tries, died } = letter;
  return (
    <li>
      <div class="line">
        <b>{envelope ? oneLine(envelope.type) : "An entry that is no longer kept"}</b>
        <span class="dim">
          <Age since={died} />
        </span>
      </div>
      <p class="dim">{`Entry ${stream_id} of ${stream}, tried ${tries} time(s) by ${group}`}</p>
      {retry}
    </li>
  );
}

export function DeadLettersView({ params }: ViewProps): VNode {
  const before = Number(params.before) || undefined;
  // One more than a page says that there are older ones.
  const live = useCall("deadletter.list", { before, count: PAGE_ROWS + 1 });
  const count = useContext(CurrentPulse).snapshot?.counts.dead_letters;
  return (
    <Page title="Dead letters">
      <Panel
        id="letters"
        title="Newest first"
        count={count}
        empty={count === 0 && "There is none."}
      >
        <Loaded live={live}>
          {(letters): VNode => (
            <>
              <ol class="rows">
                {letters.slice(0, PAGE_ROWS).map((letter) => (
                  <Letter key={letter.id} letter={letter} />
                ))}
              </ol>
              <OlderPager older={letters[PAGE_ROWS] ? String(letters[PAGE_ROWS - 1]?.id) : null} />
            </>
          )}
        </Loaded>
      </Panel>
    </Page>
  );
}

import type { VNode } from "preact";
import { oneLine } from "../../../../base/core/index.ts";
import {
  Filter,
  figure,
  Loaded,
  PAGE_ROWS,
  Page,
  Pager,
  Panel,
  ServersPanel,
  skipped,
  ThreadTag,
  Who,
} from "../parts/index.ts";
import type { Params, ViewProps } from "../route.ts";
import { type KnownThread, useThreads } from "../threads.ts";

function matches(thread: KnownThread, words: string[]): boolean {
  const { address, server, state, activity, capabilities, description } = thread;
  const text = [address, server, state, activity, ...capabilities, description].join(" ");
  return words.every((word) => text.toLowerCase().includes(word));
}

function aboutOf({ description, capabilities }: KnownThread): string[] {
  return [description ?? "", capabilities.join(", ")].filter(Boolean);
}

function Threads({ threads, params }: { threads: KnownThread[]; params: Params }): VNode {
  const words = params.q?.toLowerCase().match(/\S+/g) ?? [];
  const active = threads.filter(({ state }) => state === "active");
  // A thread that has ended is listed only for one who looks for it.
  const found = words.length > 0 ? threads.filter((thread) => matches(thread, words)) : active;
  const skip = skipped(params);
  const none = words.length > 0 ? "No thread matches." : "No thread is known here.";
  return (
    <Panel
      id="threads"
      title="Threads"
      count={found.length}
      aside={words.length > 0 && <span class="dim">of {figure(threads.length)}</span>}
      empty={found.length === 0 && none}
    >
      <ul class="rows">
        {found.slice(skip, skip + PAGE_ROWS).map((thread) => (
          <li class="line" key={thread.address}>
            <p>
              <Who address={thread.address} />{" "}
              <span class="dim">{aboutOf(thread).map((text) => ` · ${oneLine(text)}`)}</span>
            </p>
            <ThreadTag thread={thread} />
          </li>
        ))}
      </ul>
      <Pager skip={skip} total={found.length} />
    </Panel>
  );
}

/** Every server and its threads, or with `id` those of one. */
export function FleetView({ id, params }: ViewProps): VNode {
  return (
    <Page title={id ? `Server ${id}` : "Fleet"} aside={<Filter label="Filter threads" />}>
      <div class="columns narrow-first">
        <ServersPanel />
        <Loaded live={useThreads()}>
          {(threads): VNode => (
            <Threads
              threads={threads.filter(({ server }) => !id || server === id)}
              params={params}
            />
          )}
        </Loaded>
      </div>
    </Page>
  );
}

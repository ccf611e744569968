import type { VNode } from "preact";
import { DAY, HOUR, MINUTE, oneLine, SECOND, threadOf } from "../../../../base/core/index.ts";
import type { ClaimRow } from "../../../../base/protocol/index.ts";
import { useHistory } from "../history.ts";
import { useNow } from "../live.ts";
import { href } from "../route.ts";
import { isGivenUp, type Span, tracksOf } from "../spans.ts";
import { Loaded, Panel } from "./layout.tsx";
import { hueOf, Ref } from "./links.tsx";
import { clockTime, roughly } from "./time.tsx";

const ENTRIES = 100;
const TRACKS = 8;
/** The axis has four steps of one of these lengths. */
const STEPS_MS = [15 * SECOND, MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, DAY];
const STEPS = [4, 3, 2, 1];

function Bar({ span, now, windowMs }: { span: Span; now: number; windowMs: number }): VNode {
  const { holder, reason, fromMs, end } = span;
  const fromRight = (ms: number): number => Math.max(0, (100 * (now - ms)) / windowMs);
  const right = fromRight(end?.atMs ?? now);
  const until = end ? `${clockTime(end.atMs)} (${end.cause})` : "now";
  const story = oneLine(`${holder}, ${clockTime(fromMs)} to ${until}: ${reason}`);
  const look = end === null ? "held" : isGivenUp(end.cause) ? "released" : "lost";
  const style = { ...hueOf(holder), right: `${right}%`, width: `${fromRight(fromMs) - right}%` };
  return (
    <li class={`bar hue ${look}`} style={style} title={story} aria-label={story}>
      <span>{threadOf(holder)}</span>
    </li>
  );
}

function Tracks({ tracks }: { tracks: [string, Span[]][] }): VNode {
  const now = useNow();
  const earliest = Math.min(...tracks.flatMap(([, spans]) => spans.map(({ fromMs }) => fromMs)));
  const leastStepMs = (now - earliest) / STEPS.length;
  const stepMs = STEPS_MS.find((ms) => ms >= leastStepMs) ?? Math.ceil(leastStepMs / DAY) * DAY;
  return (
    <div class="tracks">
      {tracks.map(([key, spans]) => (
        <div class="track" key={key}>
          <Ref name={key} link={href("claim", key)} />
          <ol>
            {spans.map((span, at) => (
              <Bar key={at} span={span} now={now} windowMs={STEPS.length * stepMs} />
            ))}
          </ol>
        </div>
      ))}
      <div class="track" aria-hidden="true">
        <div class="axis dim">
          {STEPS.map((step) => (
            <span key={step}>−{roughly(step * stepMs)}</span>
          ))}
          <span>now</span>
        </div>
      </div>
    </div>
  );
}

interface TimelineProps {
  resource?: string | undefined;
  thread?: string | undefined;
  /** Drawn too, though they may have begun before the entries that are read. */
  held?: ClaimRow[] | undefined;
}

/** Who held the resources that changed hands last. Its title leads to the same in words. */
export function Timeline({ resource, thread, held = [] }: TimelineProps): VNode {
  const live = useHistory({ resource, thread, n: ENTRIES });
  const link = href("history", "", { q: resource, thread });
  const legend = (
    <span class="legend dim">
      <i class="bar held" /> held <i class="bar" /> released <i class="bar lost" /> lost
    </span>
  );
  return (
    <Panel id="timeline" title="Timeline" link={link} aside={legend}>
      <Loaded live={live}>
        {({ entries }): VNode => {
          const tracks = tracksOf(entries, held).slice(0, TRACKS);
          if (tracks.length > 0) return <Tracks tracks={tracks} />;
          const isFiltered = resource !== undefined || thread !== undefined;
          return (
            <p class="empty">{isFiltered ? "No holding matches." : "Nothing was held yet."}</p>
          );
        }}
      </Loaded>
    </Panel>
  );
}

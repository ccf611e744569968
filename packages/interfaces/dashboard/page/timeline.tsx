import type { VNode } from "preact";
import { useContext } from "preact/hooks";
import { DAY, HOUR, MINUTE, oneLine, SECOND, threadOf } from "../../../base/core/index.ts";
import type { Span, Track } from "../view.ts";
import { clockTime, hueOf, Now, Panel, Ref, roughly } from "./parts.tsx";

/** The axis has four steps of one of these lengths. */
const STEPS_MS = [15 * SECOND, MINUTE, 5 * MINUTE, 15 * MINUTE, 30 * MINUTE, HOUR, 3 * HOUR];
const STEPS = [4, 3, 2, 1];

function Bar({ span, windowMs }: { span: Span; windowMs: number }): VNode {
  const now = useContext(Now);
  const { holder, reason, fromMs, toMs, cause } = span;
  const fromRight = (ms: number): number => Math.min(100, (100 * (now - ms)) / windowMs);
  const right = Math.max(0, fromRight(toMs ?? now));
  const end = toMs === null ? "now" : `${clockTime(toMs, true)} (${cause})`;
  const story = `${holder}, ${clockTime(fromMs, true)} to ${end}: ${oneLine(reason)}`;
  const look = toMs === null ? "held" : cause === "expired" || cause === "forced" ? "lost" : "";
  const style = { right: `${right}%`, width: `${fromRight(fromMs) - right}%` };
  return (
    <li class={`bar ${hueOf(holder)} ${look}`} style={style} title={story} aria-label={story}>
      <span>{threadOf(holder)}</span>
    </li>
  );
}

export function Timeline({ tracks }: { tracks: Track[] }): VNode {
  const now = useContext(Now);
  const earliest = Math.min(...tracks.flatMap(({ spans }) => spans.map(({ fromMs }) => fromMs)));
  const stepMs = STEPS_MS.find((ms) => STEPS.length * ms >= now - earliest) ?? DAY / STEPS.length;
  const windowMs = STEPS.length * stepMs;
  const shown = tracks
    .map(({ key, spans }) => ({
      key,
      spans: spans.filter(({ toMs }) => (toMs ?? now) > now - windowMs),
    }))
    .filter(({ spans }) => spans.length > 0);
  const legend = (
    <span class="legend dim">
      <i class="bar held" /> held <i class="bar" /> released <i class="bar lost" /> expired or
      forced
    </span>
  );
  const empty = shown.length === 0 && "Nothing was held in the last day.";
  return (
    <Panel id="timeline" title="Timeline" aside={legend} empty={empty}>
      <div class="tracks">
        {shown.map(({ key, spans }) => (
          <div class="track" key={key}>
            <Ref name={key} />
            <ol>
              {spans.map((span) => (
                <Bar key={`${span.fromMs} ${span.holder}`} span={span} windowMs={windowMs} />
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
    </Panel>
  );
}

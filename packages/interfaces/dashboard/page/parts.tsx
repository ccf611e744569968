import { type ComponentChildren, createContext, type VNode } from "preact";
import { useContext } from "preact/hooks";
import { formatDuration, oneLine, threadOf } from "../../../base/core/index.ts";
import { ignore } from "../../../base/system/index.ts";

// Users' text goes through `oneLine`, which spells out what could reorder or hide it.

const HUES = 8;

export const Now = createContext(0);
/** Shows the conversation about a ref. */
export const OpenRef = createContext<(ref: string) => void>(ignore);

const hues = new Map<string, string>();

/** Threads get the colours in turn, so that a small team has no two alike. */
export function hueOf(address: string): string {
  const thread = threadOf(address);
  const hue = hues.get(thread) ?? `hue-${hues.size % HUES}`;
  hues.set(thread, hue);
  return hue;
}

/** A duration in its two largest units. */
export function roughly(ms: number): string {
  return (formatDuration(Math.max(0, ms)).match(/\d+\D/g) ?? []).slice(0, 2).join(" ");
}

export function figure(count: number): string {
  return count.toLocaleString("en-US");
}

export function clockTime(ms: number, seconds: boolean = false): string {
  const timeStyle = seconds ? "medium" : "short";
  return new Date(ms).toLocaleTimeString([], { timeStyle, hourCycle: "h23" });
}

export function Who({ address }: { address: string }): VNode {
  const thread = threadOf(address);
  return (
    <span class={`who ${hueOf(address)}`}>
      {thread}
      <span class="dim">{address.slice(thread.length)}</span>
    </span>
  );
}

export function Ref({ name, shown = name }: { name: string; shown?: string }): VNode {
  const open = useContext(OpenRef);
  return (
    <button type="button" class="ref" title={oneLine(name)} onClick={(): void => open(name)}>
      {oneLine(shown)}
    </button>
  );
}

export function Age({ since }: { since: string }): VNode {
  return (
    <time dateTime={since} title={new Date(since).toLocaleString()}>
      {roughly(useContext(Now) - Date.parse(since))}
    </time>
  );
}

interface PanelProps {
  id: string;
  title: string;
  aside?: ComponentChildren;
  /** Shown instead of the children. */
  empty: string | false;
  children: ComponentChildren;
}

export function Panel({ id, title, aside, empty, children }: PanelProps): VNode {
  return (
    <section id={id} class="panel" aria-labelledby={`${id}-title`}>
      <header>
        <h2 id={`${id}-title`} tabIndex={-1}>
          {title}
        </h2>
        {aside}
      </header>
      {empty ? <p class="empty">{empty}</p> : children}
    </section>
  );
}

/** Says so when a list is only the start of what there is. */
export function Shown({ shown, of }: { shown: number; of: number }): VNode | null {
  return shown < of ? <span class="dim">{`${figure(shown)} of ${figure(of)}`}</span> : null;
}

export function More({ count }: { count: number }): VNode | null {
  return count > 0 ? <span class="dim">{`and ${figure(count)} more`}</span> : null;
}

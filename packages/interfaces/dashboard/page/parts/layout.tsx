import { type ComponentChildren, Fragment, type VNode } from "preact";
import { useContext, useLayoutEffect, useRef } from "preact/hooks";
import { oneLine } from "../../../../base/core/index.ts";
import { CurrentPulse, type Live } from "../live.ts";
import { useShortcut } from "../shortcuts.ts";
import { figure } from "./paging.tsx";

interface PageProps {
  title: string;
  /** Stands in the heading, in place of the title. */
  heading?: ComponentChildren;
  aside?: ComponentChildren;
  children: ComponentChildren;
}

/** Moves the keyboard to the next panel, or with -1 to the one before. */
function stepPanel(by: 1 | -1): void {
  const titles = [...document.querySelectorAll<HTMLElement>("main :is(h1, .panel h2)")];
  const panel = document.activeElement?.closest("section");
  const at = titles.findIndex((title) => panel?.contains(title));
  titles.at((Math.max(at, 0) + by) % titles.length)?.focus();
}

/** The whole of a view. The keyboard and screen readers start at its heading. */
export function Page({ title, heading, aside, children }: PageProps): VNode {
  const start = useRef<HTMLHeadingElement>(null);
  useLayoutEffect(() => {
    scrollTo(0, 0);
    start.current?.focus({ preventScroll: true });
  }, []);
  useLayoutEffect(() => {
    document.title = `${oneLine(title)} · bus`;
  }, [title]);
  useShortcut("j", () => stepPanel(1));
  useShortcut("k", () => stepPanel(-1));
  return (
    <>
      <header class="heading">
        <h1 ref={start} tabIndex={-1}>
          {heading ?? oneLine(title)}
        </h1>
        {aside}
      </header>
      {children}
    </>
  );
}

interface PanelProps {
  id: string;
  title: string;
  count?: number | undefined;
  /** Where the title and its count lead. */
  link?: string | undefined;
  aside?: ComponentChildren;
  /** Shown instead of the children. */
  empty?: string | false;
  children: ComponentChildren;
}

export function Panel({ id, title, count, link, aside, empty, children }: PanelProps): VNode {
  const name = (
    <>
      {title} {count !== undefined && <span class="count">{figure(count)}</span>}
    </>
  );
  return (
    <section id={id} class="panel" aria-labelledby={`${id}-title`}>
      <header>
        <h2 id={`${id}-title`} tabIndex={-1}>
          {link ? <a href={link}>{name}</a> : name}
        </h2>
        {aside}
      </header>
      {empty ? <p class="empty">{empty}</p> : children}
    </section>
  );
}

interface LoadedProps<Data> {
  live: Live<Data>;
  children(data: Data): ComponentChildren;
}

/** Draws what has been read, and says so if the last read failed. */
export function Loaded<Data>({ live: { data, error }, children }: LoadedProps<Data>): VNode {
  // The top bar then says how old it is.
  const isAway = useContext(CurrentPulse).state === "away";
  const isFailing = error !== undefined && !(isAway && data !== undefined);
  return (
    <>
      {isFailing && <p class="failure">{oneLine(error)}</p>}
      {data !== undefined && children(data)}
      {data === undefined && !isFailing && <p class="empty loading">Loading…</p>}
    </>
  );
}

/** Names with their values. One that has no value is left out. */
export function Facts({ facts }: { facts: Record<string, ComponentChildren> }): VNode {
  const known = Object.entries(facts).filter(([, value]) => value || value === 0);
  return (
    <dl class="facts">
      {known.map(([name, value]) => (
        <Fragment key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </Fragment>
      ))}
    </dl>
  );
}

interface Choice {
  text: string;
  count?: number | undefined;
  link: string;
  isCurrent: boolean;
}

/** Links that narrow a list, each with the number of rows that it leads to. */
export function Choices({ label, choices }: { label: string; choices: Choice[] }): VNode {
  return (
    <nav class="choices" aria-label={label}>
      {choices.map(({ text, count, link, isCurrent }) => (
        <a key={text} class="button" href={link} aria-current={isCurrent}>
          {text} {count !== undefined && <b>{figure(count)}</b>}
        </a>
      ))}
    </nav>
  );
}

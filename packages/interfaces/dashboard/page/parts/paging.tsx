import type { VNode } from "preact";
import { hrefWith, type Params } from "../route.ts";

export const PAGE_ROWS = 50;

export function figure(count: number): string {
  return count.toLocaleString("en-US");
}

/** How many rows come before the page that the link names. */
export function skipped({ skip = "" }: Params): number {
  return /^\d{1,9}$/.test(skip) ? Number(skip) : 0;
}

/** Leads to the pages before and after, if a list has any. */
export function Pager({ skip, total }: { skip: number; total: number }): VNode | null {
  if (skip === 0 && total <= PAGE_ROWS) return null;
  const end = Math.min(total, skip + PAGE_ROWS);
  const turn = (text: string, to: number): VNode => (
    <a class="button" href={hrefWith({ skip: String(to) })} onClick={(): void => scrollTo(0, 0)}>
      {text}
    </a>
  );
  return (
    <footer>
      {skip < total && (
        <span class="dim">{`${figure(skip + 1)} to ${figure(end)} of ${figure(total)}`}</span>
      )}
      {skip > 0 && turn("Previous", Math.max(0, Math.min(skip, total) - PAGE_ROWS))}
      {end < total && turn("Next", end)}
    </footer>
  );
}

/** Leads to the `count` rows that a list leaves out. */
export function More({ count, link }: { count: number; link: string }): VNode | null {
  return count > 0 ? <a class="more" href={link}>{`and ${figure(count)} more`}</a> : null;
}

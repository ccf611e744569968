import type { VNode } from "preact";
import { currentRoute, hrefWith, type Params } from "../route.ts";

export const PAGE_ROWS = 50;

export function figure(count: number): string {
  return count.toLocaleString("en-US");
}

/** How many rows come before the page that the link names. */
export function skipped({ skip = "" }: Params): number {
  return /^\d{1,9}$/.test(skip) ? Number(skip) : 0;
}

export function Turn({ text, to }: { text: string; to: Params }): VNode {
  return (
    <a
      class="button"
      href={hrefWith(to)}
      onClick={(event): void => event.currentTarget.closest(".panel")?.scrollIntoView()}
    >
      {text}
    </a>
  );
}

/** Leads to the pages before and after, if a list has any. */
export function Pager({ skip, total }: { skip: number; total: number }): VNode | null {
  if (skip === 0 && total <= PAGE_ROWS) return null;
  const end = Math.min(total, skip + PAGE_ROWS);
  const previous = Math.max(0, Math.min(skip, total) - PAGE_ROWS);
  return (
    <footer>
      {skip < total && (
        <span class="dim">{`${figure(skip + 1)} to ${figure(end)} of ${figure(total)}`}</span>
      )}
      {skip > 0 && <Turn text="Previous" to={{ skip: String(previous) }} />}
      {end < total && <Turn text="Next" to={{ skip: String(end) }} />}
    </footer>
  );
}

/** For a list that is read from its newest end. `older` is the cursor of the next page, if any. */
export function OlderPager({ older }: { older: string | null }): VNode | null {
  const { before } = currentRoute().params;
  if (!before && older === null) return null;
  return (
    <footer>
      {before && <Turn text="Newest" to={{ before: "" }} />}
      {older !== null && <Turn text="Older" to={{ before: older }} />}
    </footer>
  );
}

/** Leads to the `count` rows that a list leaves out. */
export function More({ count, link }: { count: number; link: string }): VNode | null {
  return count > 0 ? <a class="more" href={link}>{`and ${figure(count)} more`}</a> : null;
}

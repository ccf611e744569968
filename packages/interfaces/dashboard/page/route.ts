import { useLayoutEffect, useState } from "preact/hooks";
import { takeKey } from "./key.ts";

// All that the reader has chosen is in the fragment, as #/VIEW/ID?PARAMS, so each view has a link.

export type ViewName =
  | "overview"
  | "attention"
  | "claims"
  | "claim"
  | "board"
  | "task"
  | "asks"
  | "conversation"
  | "fleet"
  | "thread"
  | "history"
  | "dead-letters";

export type Params = Record<string, string | undefined>;

export interface ViewProps {
  /** What the view is of, such as a task's key. It may be empty. */
  id: string;
  params: Params;
}

export interface PageRoute extends ViewProps {
  view: string;
}

/** Leaves alone what may stand in a fragment, so that a link can be read. */
function encode(text: string): string {
  return encodeURIComponent(text.toWellFormed()).replace(/%(?:3A|2F|40)/g, decodeURIComponent);
}

/** As in a query, a `%` that starts no escape stands for itself. */
function decode(text: string): string {
  return new URLSearchParams(`id=${text.replace(/[+&]/g, encodeURIComponent)}`).get("id") ?? "";
}

function format({ view, id, params }: PageRoute): string {
  const pairs = Object.entries(params).flatMap(([name, value]) =>
    value ? [`${name}=${encode(value)}`] : [],
  );
  return `#/${view}${id && `/${encode(id)}`}${pairs.length > 0 ? `?${pairs.join("&")}` : ""}`;
}

export function currentRoute(): PageRoute {
  takeKey();
  const [, view = "overview", id = "", query] =
    /^#\/([^/?]+)\/?([^?]*)(.*)$/.exec(location.hash) ?? [];
  return { view, id: decode(id), params: Object.fromEntries(new URLSearchParams(query)) };
}

export function href(view: ViewName, id: string = "", params: Params = {}): string {
  return format({ view, id, params });
}

/** A link to the view that is shown, with some parameters changed. An empty one is left out. */
export function hrefWith(change: Params): string {
  const route = currentRoute();
  return format({ ...route, params: { ...route.params, ...change } });
}

export function go(link: string): void {
  location.assign(link);
}

/** Back does not stop at this, so it suits what is typed. */
export function setParams(change: Params): void {
  location.replace(hrefWith(change));
}

export function useRoute(): PageRoute {
  const [route, setRoute] = useState(currentRoute);
  useLayoutEffect(() => {
    const follow = (): void => setRoute(currentRoute());
    addEventListener("hashchange", follow);
    return (): void => removeEventListener("hashchange", follow);
  }, []);
  return route;
}

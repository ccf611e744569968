import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { currentRoute, setParams } from "../route.ts";
import { useShortcut } from "../shortcuts.ts";

const TYPING_MS = 150;

/** A search field that is kept in the link, as `name`. The key `/` goes to the one named `q`. */
export function Filter({ label, name = "q" }: { label: string; name?: string }): VNode {
  const field = useRef<HTMLInputElement>(null);
  const timer = useRef(0);
  const linked = currentRoute().params[name] ?? "";
  const shortcut = name === "q" ? "/" : undefined;
  useShortcut(shortcut, () => field.current?.select());
  useLayoutEffect(() => (): void => clearTimeout(timer.current), []);
  useLayoutEffect(() => {
    // While the reader types, the field is ahead of the link.
    if (field.current && timer.current === 0) field.current.value = linked;
  }, [linked]);
  const typed = (text: string): void => {
    clearTimeout(timer.current);
    timer.current = window.setTimeout(() => {
      timer.current = 0;
      setParams({ [name]: text, skip: "", before: "" });
    }, TYPING_MS);
  };
  return (
    <div class="filter">
      <input
        ref={field}
        type="search"
        maxLength={1024}
        placeholder={label}
        aria-label={label}
        aria-keyshortcuts={shortcut}
        autocapitalize="none"
        onInput={(event): void => typed(event.currentTarget.value)}
        onKeyDown={(event): void => {
          if (event.key === "Enter") event.currentTarget.blur();
        }}
      />
      {shortcut && (
        <span class="key" aria-hidden="true">
          {shortcut}
        </span>
      )}
    </div>
  );
}

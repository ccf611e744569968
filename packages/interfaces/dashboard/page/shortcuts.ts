import { useLayoutEffect } from "preact/hooks";

/** Does `act` when `key` is pressed alone, outside a field or a dialog. */
export function useShortcut(key: string | undefined, act: () => void): void {
  useLayoutEffect(() => {
    const listen = (event: KeyboardEvent): void => {
      const { target, ctrlKey, metaKey, altKey } = event;
      if (event.key !== key || ctrlKey || metaKey || altKey) return;
      if (target instanceof Element && target.closest("input, textarea, select, dialog")) return;
      event.preventDefault();
      act();
    };
    addEventListener("keydown", listen);
    return (): void => removeEventListener("keydown", listen);
  }, [key, act]);
}

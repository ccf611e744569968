import { useEffect, useState } from "preact/hooks";
import type { Focus } from "../view.ts";

// The key and the reader's choices are in the URL's fragment, which a browser never sends.

const KEY = "key";

interface Address {
  key: string;
  focus: Focus;
}

export interface Addressed extends Address {
  choose(change: Partial<Focus>): void;
  unlock(key: string): void;
}

/** Moves a key from the address bar to this tab's storage, so that it is not shared by accident. */
function read(): Address {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const key = fragment.get(KEY);
  if (key !== null) sessionStorage.setItem(KEY, key);
  const get = (name: keyof Focus): string => fragment.get(name) ?? "";
  const focus = { match: get("match"), ref: get("ref"), project: get("project") };
  write(focus);
  return { key: sessionStorage.getItem(KEY) ?? "", focus };
}

function write(focus: Focus): void {
  const fragment = String(new URLSearchParams(Object.entries(focus).filter(([, text]) => text)));
  history.replaceState(null, "", fragment ? `#${fragment}` : location.pathname);
}

export function useAddress(): Addressed {
  const [address, setAddress] = useState(read);
  useEffect(() => {
    const follow = (): void => setAddress(read());
    addEventListener("hashchange", follow);
    return (): void => removeEventListener("hashchange", follow);
  }, []);
  return {
    ...address,
    choose(change: Partial<Focus>): void {
      write({ ...address.focus, ...change });
      setAddress(read());
    },
    unlock(pasted: string): void {
      // People paste the whole link as often as the key.
      sessionStorage.setItem(KEY, pasted.trim().replace(/^.*#key=/, ""));
      setAddress(read());
    },
  };
}

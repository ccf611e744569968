// The key comes in the link's fragment, which a browser never sends, and is kept for this tab alone.

const KEY = "key";

export function storedKey(): string {
  return sessionStorage.getItem(KEY) ?? "";
}

/** People paste the whole link as often as the key. */
export function storeKey(pasted: string): void {
  sessionStorage.setItem(KEY, pasted.trim().replace(/^.*#key=/, ""));
}

/** Takes a key out of the address bar, so that it is not shared by accident. */
export function takeKey(): void {
  if (!location.hash.startsWith("#key=")) return;
  storeKey(location.hash);
  history.replaceState(history.state, "", location.pathname);
}

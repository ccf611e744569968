import type { VNode } from "preact";
import { storedKey, storeKey } from "./key.ts";

export function Unlock(): VNode {
  return (
    <main class="unlock">
      <form
        class="panel"
        onSubmit={(event): void => {
          event.preventDefault();
          storeKey(String(new FormData(event.currentTarget).get("key")));
          location.reload();
        }}
      >
        <h1>
          {storedKey() ? "That key does not open this dashboard" : "This dashboard needs a key"}
        </h1>
        <p class="dim">
          Each run of <code>bus dashboard</code> prints a link with a new key. Open it, or paste it
          here.
        </p>
        <input name="key" type="password" aria-label="Key" autocomplete="off" />
        <button type="submit" class="primary">
          Open
        </button>
      </form>
    </main>
  );
}

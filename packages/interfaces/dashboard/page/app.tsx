import type { VNode } from "preact";
import { Acting } from "./actions/index.ts";
import { storedKey } from "./key.ts";
import { CurrentPulse, usePulse } from "./live.ts";
import { useRoute } from "./route.ts";
import { TopBar } from "./top-bar.tsx";
import { Unlock } from "./unlock.tsx";
import { viewNamed } from "./views.ts";

function Keys(): VNode {
  return (
    <footer class="keys dim small">
      <kbd class="key">1</kbd> to <kbd class="key">6</kbd> views · <kbd class="key">j</kbd>{" "}
      <kbd class="key">k</kbd> panels · <kbd class="key">/</kbd> filter
    </footer>
  );
}

export function App(): VNode {
  const { view, id, params } = useRoute();
  const pulse = usePulse(storedKey());
  if (pulse.state === "locked") return <Unlock />;
  const { View, tab } = viewNamed(view);
  return (
    <CurrentPulse.Provider value={pulse}>
      <Acting>
        <TopBar tab={tab} />
        <main>{pulse.snapshot && <View key={`${view}/${id}`} id={id} params={params} />}</main>
        <Keys />
      </Acting>
    </CurrentPulse.Provider>
  );
}

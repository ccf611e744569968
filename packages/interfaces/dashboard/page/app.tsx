import type { VNode } from "preact";
import { Acting } from "./actions/index.ts";
import { storedKey } from "./key.ts";
import { CurrentPulse, usePulse } from "./live.ts";
import { useRoute } from "./route.ts";
import { TopBar } from "./top-bar.tsx";
import { Unlock } from "./unlock.tsx";
import { viewNamed } from "./views.ts";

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
      </Acting>
    </CurrentPulse.Provider>
  );
}

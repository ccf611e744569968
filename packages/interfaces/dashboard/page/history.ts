import { useContext } from "preact/hooks";
import type { ArgumentsOf, HistoryPage } from "../../../base/protocol/index.ts";
import { call } from "./api.ts";
import { CurrentPulse, type Live, useLive } from "./live.ts";

/** A page of the history. While the relay is out of reach, it has this server's claims alone. */
export function useHistory(query: ArgumentsOf<"history">): Live<HistoryPage> {
  const relay = useContext(CurrentPulse).snapshot?.relay.state;
  const input = { ...query, local: relay !== "connected" };
  // Each read costs the relay a commit.
  return useLive((signal) => call("history", input, signal), [input], "event");
}

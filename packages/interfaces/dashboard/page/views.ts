import type { VNode } from "preact";
import type { ViewName, ViewProps } from "./route.ts";
import { AsksView } from "./views/asks.tsx";
import { AttentionView } from "./views/attention.tsx";
import { BoardView } from "./views/board/board.tsx";
import { TaskView } from "./views/board/task.tsx";
import { ClaimView } from "./views/claim.tsx";
import { ClaimsView } from "./views/claims.tsx";
import { ConversationView } from "./views/conversation.tsx";
import { DeadLettersView } from "./views/dead-letters.tsx";
import { FleetView } from "./views/fleet.tsx";
import { HistoryView } from "./views/history.tsx";
import { OverviewView } from "./views/overview.tsx";
import { ThreadView } from "./views/thread.tsx";

interface ListedView {
  View(props: ViewProps): VNode;
  /** The tab that it is under. */
  tab: ViewName;
}

const OVERVIEW: ListedView = { View: OverviewView, tab: "overview" };

const VIEWS = new Map<string, ListedView>([
  ["attention", { View: AttentionView, tab: "overview" }],
  ["dead-letters", { View: DeadLettersView, tab: "overview" }],
  ["claims", { View: ClaimsView, tab: "claims" }],
  ["claim", { View: ClaimView, tab: "claims" }],
  ["fleet", { View: FleetView, tab: "fleet" }],
  ["thread", { View: ThreadView, tab: "fleet" }],
  ["history", { View: HistoryView, tab: "history" }],

  ["board", { View: BoardView, tab: "board" }],
  ["task", { View: TaskView, tab: "board" }],
  ["asks", { View: AsksView, tab: "asks" }],
  ["conversation", { View: ConversationView, tab: "asks" }],
]);

export function viewNamed(name: string): ListedView {
  return VIEWS.get(name) ?? OVERVIEW;
}

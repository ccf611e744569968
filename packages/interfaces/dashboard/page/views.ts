import type { VNode } from "preact";
import type { ViewName, ViewProps } from "./route.ts";
import { AsksView } from "./views/asks.tsx";
import { BoardView } from "./views/board/board.tsx";
import { TaskView } from "./views/board/task.tsx";
import { ClaimsView } from "./views/claims.tsx";
import { ConversationView } from "./views/conversation.tsx";

interface ListedView {
  View(props: ViewProps): VNode;
  /** The tab that it is under. */
  tab: ViewName;
}

const OVERVIEW: ListedView = { View: ClaimsView, tab: "overview" };

const VIEWS = new Map<string, ListedView>([
  ["claims", { View: ClaimsView, tab: "claims" }],

  ["board", { View: BoardView, tab: "board" }],
  ["task", { View: TaskView, tab: "board" }],
  ["asks", { View: AsksView, tab: "asks" }],
  ["conversation", { View: ConversationView, tab: "asks" }],
]);

export function viewNamed(name: string): ListedView {
  return VIEWS.get(name) ?? OVERVIEW;
}

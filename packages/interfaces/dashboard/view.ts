import type { TaskState } from "../../base/core/board/index.ts";
import type {
  MessageRow,
  ProjectView,
  Snapshot,
  TaskRow,
  ThreadRow,
} from "../../base/protocol/index.ts";

// What the page asks its server for, and what it gets.

/** What the reader has chosen to look at. Empty text is no choice. */
export interface Focus {
  match: string;
  ref: string;
  project: string;
}

/** One holding of one resource. */
export interface Span {
  holder: string;
  reason: string;
  fromMs: number;
  /** Null while it is held. */
  toMs: number | null;
  cause: string | null;
}

export interface Track {
  key: string;
  spans: Span[];
}

export interface BoardColumns {
  /** The keys of them all. */
  projects: string[];
  project: ProjectView;
  columns: { state: TaskState; tasks: TaskRow[] }[];
}

export interface View {
  snapshot: Snapshot;
  threads: ThreadRow[];
  timeline: Track[];
  board: BoardColumns | null;
  /** About the chosen ref, or else the oldest ask's. */
  conversation: { ref: string; messages: MessageRow[] };
}

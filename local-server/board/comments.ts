import type { Task } from "../../packages/base/core/board/task.ts";
import type { Store } from "../store/store.ts";

export interface Comment {
  author: string | null;
  created_at: number;
  text: string;
}

/** Stores the comment that `task` counted last. */
export function storeComment(store: Store, id: number, task: Task, comment: Comment): void {
  const { author, created_at, text } = comment;
  const sql = "INSERT INTO task_comments VALUES (?, ?, ?, ?, ?)";
  store.run(sql, id, task.comments, author, created_at, text);
}

/** The newest ones, oldest first. */
export function commentsOn(store: Store, id: number, task: Task, most: number): Comment[] {
  if (!task.comments) return [];
  const sql = "SELECT * FROM task_comments WHERE task = ? AND number > ? ORDER BY number";
  return store.all<Comment>(sql, id, task.comments - most);
}

export { Collisions } from "./collisions.ts";
export { CrossedEdits } from "./crossed-edits.ts";
export { RecentEdits } from "./recent-edits.ts";

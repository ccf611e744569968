export type { MirrorNews } from "./mirror.ts";
export { ClaimReconciler } from "./reconcile.ts";
export { SharedScope } from "./scope.ts";
export { type MayHold, SharedView } from "./view.ts";

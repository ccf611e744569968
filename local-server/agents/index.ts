export { Conversations } from "./conversations.ts";
export { agentHandlers } from "./handlers.ts";
export { keepHolderFiles, noteStopped } from "./holder-files.ts";
export { Notifier } from "./notifier.ts";
export { Prompts } from "./prompts.ts";
export { type Gate, QuietList, type ThreadEdits } from "./quiet.ts";

export { Acting, ActingAs } from "./acting.tsx";
export { AttentionActions } from "./attention.tsx";
export { Force } from "./claims.tsx";
export { Answer, Send } from "./messages.tsx";
export { AddComment, AddTask, Resume, TaskActions } from "./tasks.tsx";

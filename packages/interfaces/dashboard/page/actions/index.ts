export { Acting, ActingAs } from "./acting.tsx";
export { Force } from "./claims.tsx";
export { Answer, Send } from "./messages.tsx";
export { AddComment, AddTask, Assign, TaskActions } from "./tasks.tsx";

export { Courier } from "./courier.ts";
export { messageHandlers } from "./handlers.ts";
export { Inbox } from "./inbox.ts";
export { highestNumber, Mailbox, type NewMessage } from "./mailbox.ts";
export { countMessages, countWaiting, openAsks } from "./queries.ts";
export { isAskToRole, type Message, numberOf, toRow, WAITING } from "./rows.ts";
export type { Composed } from "./send.ts";

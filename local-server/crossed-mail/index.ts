export { CrossedMail } from "./crossed-mail.ts";
export { CrossedSender } from "./sender.ts";

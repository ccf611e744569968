export { history } from "./handler.ts";
export { LocalHistory } from "./local-history.ts";

export { forgetAnswers } from "./answers.ts";
export { Boards } from "./boards.ts";
export { SHARED_BOARD_LIMITS, sumOver } from "./limits.ts";
export { post } from "./steps.ts";

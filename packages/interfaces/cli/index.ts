export { parseArgv, tokensOf, type VerbCall } from "./argv.ts";
export { coloured } from "./colour.ts";
export { type CommandInputs, commands, holdCommands } from "./commands.ts";
export { usage } from "./help.ts";
export { asJson, asNotes, asText, printError } from "./output.ts";
export { mayBeOwn } from "./own-verbs.ts";
export { entryLine } from "./print/events.ts";
export { runArgv } from "./run.ts";
export { spell, VERBS } from "./verbs.ts";

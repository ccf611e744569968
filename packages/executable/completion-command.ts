import { apiCommands } from "../cli/api-commands.ts";
import { COMPLETIONS } from "../cli/completion.ts";
import { type Command, command } from "./command.ts";

export const commands: Record<"completion", Command> = {
  completion: command(apiCommands.completion, ({ shell }, { print }) => {
    const script = COMPLETIONS[shell]();
    return print({ shell, script }, script.split("\n"));
  }),
};

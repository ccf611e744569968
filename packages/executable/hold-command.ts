import { holdCommands } from "../cli/agent-commands.ts";
import { asNotes } from "../cli/output.ts";
import { connect } from "../client/connect.ts";
import { BusError } from "../core/errors.ts";
import { hold } from "../hold/hold.ts";
import { ignore } from "../system/deferred.ts";
import { busHome } from "../system/paths.ts";
import { type Command, command } from "./command.ts";

export const commands: Record<keyof typeof holdCommands, Command> = {
  hold: command(holdCommands.hold, async (input, { executable }) => {
    if (process.env.BUS_URL) {
      throw new BusError(
        "invalid",
        "hold needs a local server, and BUS_URL names another. Unset it, and use: bus connect",
      );
    }
    const client = await connect({ home: busHome(), executable });
    // Nobody reading our warnings is no reason to stop renewing.
    process.stderr.on("error", ignore);
    try {
      process.exitCode = await hold(client, input, (text) => process.stderr.write(asNotes([text])));
    } finally {
      client.close();
    }
  }),
};

import { relayCommands } from "../cli/commands.ts";
import { type CommandRunner, command } from "./command.ts";
import { backup, restore } from "./relay/backup.ts";
import { forget, resume, revoke, servers, token } from "./relay/servers.ts";
import { start } from "./relay/start.ts";

export const commands: Record<keyof typeof relayCommands, CommandRunner> = {
  "relay.start": command(relayCommands["relay.start"], start),
  "relay.token": command(relayCommands["relay.token"], token),
  "relay.revoke": command(relayCommands["relay.revoke"], revoke),
  "relay.forget": command(relayCommands["relay.forget"], forget),
  "relay.servers": command(relayCommands["relay.servers"], servers),
  "relay.backup": command(relayCommands["relay.backup"], backup),
  "relay.restore": command(relayCommands["relay.restore"], restore),
  "relay.resume": command(relayCommands["relay.resume"], resume),
};

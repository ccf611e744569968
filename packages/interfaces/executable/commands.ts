import { eventOperations, parseAs } from "../../base/protocol/index.ts";
import { asJson, asNotes, asText, commands, type VerbCall } from "../cli/index.ts";
import type { Inputs, Invocation } from "./command.ts";
import type { RunningJob } from "./job.ts";
import { say, showError } from "./show.ts";

const verbs = { ...commands, events: eventOperations.events };

type Name = keyof Inputs;

/** The code of each command, which is loaded only when it is run. */
const CODE: { [N in Name]: () => Promise<(invocation: Invocation<N>) => Promise<void>> } = {
  "server.run": async () => (await import("./server-commands.ts")).runServer,
  "server.stop": async () => (await import("./server-commands.ts")).stop,
  "server.backup": async () => (await import("./server-backup.ts")).backup,
  "server.restore": async () => (await import("./server-backup.ts")).restore,
  doctor: async () => (await import("./doctor/doctor.ts")).doctor,
  dashboard: async () => (await import("./dashboard-command.ts")).dashboard,
  events: async () => (await import("./follow-command.ts")).follow,
  mcp: async () => (await import("./mcp-command.ts")).mcp,
  install: async () => (await import("./install-commands.ts")).install,
  uninstall: async () => (await import("./install-commands.ts")).uninstall,
  hook: async () => (await import("./install-commands.ts")).hook,
  "relay.start": async () => (await import("./relay/start.ts")).start,
  "relay.invite": async () => (await import("./relay/credentials.ts")).invite,
  "relay.invites": async () => (await import("./relay/job-invites.ts")).invites,
  "relay.token": async () => (await import("./relay/credentials.ts")).token,
  "relay.rotate-key": async () => (await import("./relay/credentials.ts")).rotateKey,
  "relay.revoke": async () => (await import("./relay/servers.ts")).revoke,
  "relay.forget": async () => (await import("./relay/servers.ts")).forget,
  "relay.servers": async () => (await import("./relay/servers.ts")).servers,
  "relay.resume": async () => (await import("./relay/servers.ts")).resume,
  "relay.backup": async () => (await import("./relay/backup.ts")).backup,
  "relay.restore": async () => (await import("./relay/backup.ts")).restore,
};

/** Runs a command that needs libraries. */
export async function runCommand<N extends Name>(
  call: VerbCall,
  argv: string[],
  executable: string,
): Promise<void> {
  const { json } = call;
  const print = (result: unknown, lines: string[]): Promise<void> =>
    say(json ? asJson(result) : asText(lines));
  // `main.ts` passes on only these names, and the compiler cannot follow one through two tables.
  const name = call.name as N;
  try {
    const run = await CODE[name]();
    const input = parseAs<unknown>(verbs[name].input, call.input, "the input") as Inputs[N];
    await run({ input, executable, print, json });
  } catch (error) {
    await showError(error, argv);
  }
}

/** What `bus connect` ends with. */
export async function noteUnhooked(executable: string): Promise<string> {
  return asNotes((await import("./unhooked.ts")).unhookedAgents(executable));
}

export async function startJob(verb: string, executable: string): Promise<RunningJob> {
  return (await import("./job.ts")).startJob(verb, executable);
}

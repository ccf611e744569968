import * as z from "zod";
import {
  field,
  optional,
  optionalText,
  scopeFields,
  text,
  toggle,
  type Verb,
} from "../../base/protocol/index.ts";

// Verbs that run in the `bus` process itself, and not in a local server.
// `executable/commands.ts` finds the code for each, and `own-verbs.ts` has its first word.

const dataField = optionalText(
  "DIR",
  "The relay's directory (default: bus-relay in your XDG state directory)",
);
const server = text("SERVER", "The name of a machine's local server, such as laptop");
const backupFile = text("FILE", "Where to write it. An earlier backup there is replaced");
const tlsFields = {
  tls_cert: optionalText("FILE", "The certificate to serve TLS with, in PEM"),
  tls_key: optionalText("FILE", "Its private key"),
  allow_plaintext: toggle(
    "Listen without TLS beyond loopback: on a private network or behind a proxy",
  ),
};

const serverCommands = {
  "server.run": {
    summary: "Run this home's local server in the foreground",
    example: "--listen 127.0.0.1:7421",
    input: z.strictObject({
      listen: optionalText("HOST:PORT", "Serve the HTTP API there, whatever the settings say"),
      ...tlsFields,
    }),
  },
  "server.stop": {
    summary: "Stop this home's local server",
    input: z.strictObject({}),
  },
  "server.backup": {
    summary: "Copy this home's database to a private file, also while its server runs",
    example: "bus.backup",
    positionals: ["file"],
    input: z.strictObject({ file: backupFile }),
  },
  "server.restore": {
    summary: "Take this home back to a backup, which ends every claim and tells every thread",
    example: "bus.backup",
    positionals: ["file"],
    input: z.strictObject({ file: text("FILE", "A file from `bus server backup`") }),
  },
  doctor: {
    summary: "Check this machine's set-up, and name the fix for each fault",
    input: z.strictObject({}),
  },
} satisfies Record<string, Verb>;

const dashboardCommands = {
  dashboard: {
    summary: "Serve a live page of the fleet, and print the link that opens it",
    example: "--as ann",
    input: z.strictObject({
      as: optionalText("NAME", "Let the page act as this thread. Without it, it is read-only"),
      listen: optionalText("HOST:PORT", "Where to listen (default: a free port of 127.0.0.1)"),
      ...tlsFields,
    }),
  },
} satisfies Record<string, Verb>;

const relayCommands = {
  "relay.start": {
    summary: "Run a relay in the foreground",
    example: "--listen 0.0.0.0:7420",
    input: z.strictObject({
      listen: optionalText("HOST:PORT", "Where to listen (default 127.0.0.1:7420)"),
      url: optionalText("URL,…", "Where other machines reach it (default: its own addresses)"),
      data: dataField,
      keep_history: optionalText(
        "DURATION",
        "How long to keep the history of claims (default 90d)",
      ),
      nats: optionalText(
        "URL,…",
        "An outside NATS cluster. Without it the relay runs its own nats-server",
      ),
      nats_token_file: optionalText("FILE", "The token for that cluster"),
      nats_user: optionalText("NAME", "Or a user of that cluster"),
      nats_password_file: optionalText("FILE", "That user's password"),
      nats_creds_file: optionalText("FILE", "Or a .creds file, as nsc writes it"),
      nats_ca_file: optionalText("FILE", "The authority that signed the cluster's certificates"),
      nats_cert: optionalText("FILE", "A client certificate, for a cluster that demands one"),
      nats_key: optionalText("FILE", "Its private key"),
      replicas: optional(
        "N",
        z.int().min(1).max(5),
        "Copies of the store in that cluster (default 1)",
      ),
      ...tlsFields,
      own_cert: toggle("Make its own certificate even on loopback, or with --allow-plaintext"),
      allow_plaintext: toggle(
        "Listen, or reach NATS, without TLS beyond loopback: on a private network or behind a proxy",
      ),
    }),
  },
  "relay.invite": {
    summary: "Print an invite, with which one machine can connect, or any number of CI jobs",
    example: "buildbox",
    positionals: ["server"],
    input: z.strictObject({
      server,
      data: dataField,
      url: optionalText("URL,…", "Where it leads (default: to the relay and its standbys)"),
      jobs: toggle("For BUS_INVITE: it works again and again, to hold, check, lease and send"),
      expires: optionalText("DURATION", "How long it can be used (default 1h, or 90d for jobs)"),
    }),
  },
  "relay.invites": {
    summary: "List the invites for jobs: when each expires, and how many jobs run",
    input: z.strictObject({ data: dataField }),
  },
  "relay.token": {
    summary: "Print a token with which one server can connect",
    example: "laptop > laptop.tok",
    positionals: ["server"],
    input: z.strictObject({
      server,
      data: dataField,
      expires: optionalText("DURATION", "End it for good after this (default: 90d, and renewed)"),
    }),
  },
  "relay.rotate-key": {
    summary: "Replace the signing key, and cut off no connected server",
    input: z.strictObject({ data: dataField }),
  },
  "relay.revoke": {
    summary: "Cut a server off, refuse every token issued to it so far, and fail its waiting mail",
    example: "laptop --release",
    positionals: ["server"],
    input: z.strictObject({
      server,
      data: dataField,
      release: toggle("Also release its claims, which otherwise run to expiry"),
    }),
  },
  "relay.forget": {
    summary: "Retire a machine: revoke it, release its claims, and let no restore wait for it",
    example: "laptop",
    positionals: ["server"],
    input: z.strictObject({ server, data: dataField }),
  },
  "relay.servers": {
    summary: "List the servers: who is connected, since when, and what waits for each",
    input: z.strictObject({ data: dataField }),
  },
  "relay.backup": {
    summary:
      "Save the signing key, the revocations, undelivered mail and shared boards to a private file",
    example: "relay.backup",
    positionals: ["file"],
    input: z.strictObject({ file: backupFile, data: dataField }),
  },
  "relay.restore": {
    summary: "Give a stopped relay a new store without claims, from a backup or from what is left",
    example: "relay.backup",
    positionals: ["file"],
    input: z.strictObject({
      file: optionalText("FILE", "A file from `bus relay backup`"),
      data: dataField,
    }),
  },
  "relay.resume": {
    summary: "After the store was replaced, grant claims without waiting for every server",
    input: z.strictObject({ data: dataField }),
  },
} satisfies Record<string, Verb>;

const words = z.array(z.string());

export const holdCommands = {
  hold: {
    summary: "Run a command while holding resources, and stop it before they are lost",
    example: "lock:deploy --reason 'release 1.4' --shared --wait -- ./deploy.sh",
    positionals: ["resources"],
    trailing: "command",
    input: z.strictObject({
      resources: field(words, "What to claim: all of it, or none", { value: "RESOURCE" }),
      reason: text("TEXT", "Why you want it; others see this"),
      ...scopeFields,
      wait: toggle("If anything is busy, block until it is all yours"),
      max_wait: optionalText("DURATION", "Give up waiting after this long (default: never)"),
      ttl: optionalText("DURATION", "How long each renewal lasts (default 30m)"),
      grace: optionalText("DURATION", "Between SIGTERM and SIGKILL (default 10s, or ttl / 4)"),
      command: field(words, "What to run, with BUS_TOKEN set", { value: "COMMAND" }),
    }),
  },
} satisfies Record<string, Verb>;

const installTarget = z.enum(["claude", "codex", "git"]);

const installInput = z.strictObject({
  target: field(installTarget, "Claude Code, Codex, or this repository's git hooks", {
    value: "claude|codex|git",
  }),
  project: toggle("In this repository's settings, and not in your own"),
  global: toggle("For git: in the hooks directory that all your repositories share"),
  dry_run: toggle("Only say what would change"),
});

const agentCommands = {
  install: {
    summary: "Add the hooks that wake and guard an agent, and the skill",
    example: "claude",
    positionals: ["target"],
    input: installInput,
  },
  uninstall: {
    summary: "Take out what install added, and nothing else",
    example: "codex --project",
    positionals: ["target"],
    input: installInput,
  },
  hook: {
    summary: "What the installed hooks run; an agent's sends its JSON on stdin",
    positionals: ["target"],
    input: z.strictObject({
      target: installInput.shape.target,
      wake: toggle("Wait until an idle Claude Code has mail, then wake it"),
      drafted: toggle("For git's prepare-commit-msg hook"),
    }),
  },
} satisfies Record<string, Verb>;

/** `call` is no operation: it names one, and `run.ts` answers it in JSON. */
export const jsonCommand = {
  call: {
    summary: "Run an operation given as JSON, and answer in JSON",
    example: `'{"op":"claim","resource":"branch:main","reason":"deploy"}'`,
    positionals: ["command"],
    input: z.strictObject({
      command: optionalText(
        "JSON",
        "An op and its fields, as `schema` lists them (default: stdin)",
      ),
    }),
  },
} satisfies Record<string, Verb>;

const apiCommands = {
  mcp: {
    summary: "Serve the bus as MCP tools, on stdin and stdout",
    example: "--thread reviewer",
    input: z.strictObject({
      thread: optionalText("THREAD", "Who the agent is (default: as for any other verb)"),
    }),
  },
  completion: {
    summary: "Print the completion script for a shell",
    example: "bash > ~/.local/share/bash-completion/completions/bus",
    positionals: ["shell"],
    input: z.strictObject({
      shell: field(z.enum(["bash", "zsh", "fish"]), "bash, zsh or fish", { value: "SHELL" }),
    }),
  },
} satisfies Record<string, Verb>;

export const COMMAND_SECTIONS: Record<string, Record<string, Verb>> = {
  Claims: holdCommands,
  "Agents outside bb": agentCommands,
  Events: dashboardCommands,
  "For programs": apiCommands,
  "This server": serverCommands,
  "The relay": relayCommands,
};

export const commands = {
  ...agentCommands,
  ...dashboardCommands,
  ...apiCommands,
  ...serverCommands,
  ...relayCommands,
};
type Commands = typeof commands;
export type CommandInputs = { [Name in keyof Commands]: z.output<Commands[Name]["input"]> };

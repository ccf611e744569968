import { z } from "zod";
import { field, optionalText, text, toggle, type Verb } from "../../base/protocol/operation.ts";
import { agentCommands, holdCommands } from "./agent-commands.ts";
import { apiCommands } from "./api-commands.ts";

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
};

const plaintextField = toggle(
  "Listen without TLS beyond loopback: on a private network or behind a proxy",
);

export const serverCommands = {
  "server.run": {
    summary: "Run this home's local server in the foreground",
    example: "--listen 127.0.0.1:7421",
    input: z.strictObject({
      listen: optionalText("HOST:PORT", "Serve the HTTP API there, whatever the settings say"),
      ...tlsFields,
      allow_plaintext: plaintextField,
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
} satisfies Record<string, Verb>;

export const doctorCommands = {
  doctor: {
    summary: "Check this machine's set-up, and name the fix for each fault",
    input: z.strictObject({}),
  },
} satisfies Record<string, Verb>;

export const dashboardCommands = {
  dashboard: {
    summary: "Serve a live, read-only page of this server, and print the link that opens it",
    input: z.strictObject({
      listen: optionalText("HOST:PORT", "Where to listen (default: a free port of 127.0.0.1)"),
      ...tlsFields,
      allow_plaintext: plaintextField,
    }),
  },
} satisfies Record<string, Verb>;

export const relayCommands = {
  "relay.start": {
    summary: "Run a relay in the foreground",
    example: "--listen 127.0.0.1:7420 --data ./relay-data",
    input: z.strictObject({
      listen: optionalText("HOST:PORT", "Where to listen (default 127.0.0.1:7420)"),
      data: dataField,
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
      replicas: field(
        z.int().min(1).max(5).optional(),
        "Copies of the store in that cluster (default 1)",
        { value: "N" },
      ),
      ...tlsFields,
      allow_plaintext: toggle(
        "Listen, or reach NATS, without TLS beyond loopback: on a private network or behind a proxy",
      ),
    }),
  },
  "relay.token": {
    summary: "Print a token with which one server can connect",
    example: "laptop > laptop.tok",
    positionals: ["server"],
    input: z.strictObject({
      server,
      data: dataField,
      expires: optionalText("DURATION", "How long it lasts (default 90d)"),
    }),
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
    summary: "Save the signing key, the revocations and undelivered mail to a private file",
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

export const COMMAND_SECTIONS: Record<string, Record<string, Verb>> = {
  Claims: holdCommands,
  "Agents outside bb": agentCommands,
  Events: dashboardCommands,
  "For programs": apiCommands,
  "This server": { ...serverCommands, ...doctorCommands },
  "The relay": relayCommands,
};

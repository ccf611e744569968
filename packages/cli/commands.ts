import { z } from "zod";
import { field, optionalText, text, toggle, type Verb } from "../protocol/operation.ts";

// Verbs that run in the `bus` process itself, and not in a local server.
// `executable/main.ts` has the code for each, and `executable/own-verbs.ts` its first word.

export const dataField = optionalText(
  "DIR",
  "The relay's directory (default: bus-relay in your XDG state directory)",
);
const server = text("SERVER", "The name of a machine's local server, such as laptop");

export const serverCommands = {
  "server.run": {
    summary: "Run this home's local server in the foreground",
    input: z.strictObject({}),
  },
  "server.stop": {
    summary: "Stop this home's local server",
    input: z.strictObject({}),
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
      replicas: field(
        z.int().min(1).max(5).optional(),
        "Copies of the store in that cluster (default 1)",
        { value: "N" },
      ),
      tls_cert: optionalText("FILE", "The certificate to serve TLS with, in PEM"),
      tls_key: optionalText("FILE", "Its private key"),
      allow_plaintext: toggle(
        "Listen without TLS beyond loopback, on a private network or behind a proxy",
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
    summary: "Cut a server off, and refuse every token issued to it so far",
    example: "laptop --release",
    positionals: ["server"],
    input: z.strictObject({
      server,
      data: dataField,
      release: toggle("Also release its claims, which otherwise run to expiry"),
    }),
  },
  "relay.resume": {
    summary: "After the store was replaced, grant claims without waiting for every server",
    input: z.strictObject({ data: dataField }),
  },
} satisfies Record<string, Verb>;

export const COMMAND_SECTIONS: Record<string, Record<string, Verb>> = {
  "This server": serverCommands,
  "The relay": relayCommands,
};

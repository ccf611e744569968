import { hostOf, type NatsAccess, runRelay, type StartOptions } from "../../../../relay/index.ts";
import { BusError, DAY, parseDuration } from "../../../base/core/index.ts";
import {
  isLoopback,
  parseListen,
  parseRelayUrls,
  refusePlaintext,
} from "../../../base/protocol/index.ts";
import { readAuthority, readFlagFile, readTls } from "../../../base/system/index.ts";
import { type Inputs, type Invocation, untilInterrupted } from "../command.ts";
import { jsonLog } from "../json-log.ts";
import { dataPath } from "./input.ts";

export async function start({ input, print }: Invocation<"relay.start">): Promise<void> {
  const options = {
    ...readPortFlags(input),
    urls: input.url === undefined ? undefined : parseRelayUrls(input.url, true),
    nats: readNatsFlags(input),
    dataDir: dataPath(input.data),
    keepHistoryMs: readKeepHistory(input.keep_history),
    log: jsonLog("relay"),
    ready: (url: string): void => void print({ url }, [`relay listening on ${url}`]),
  };
  await runRelay(options, untilInterrupted().signal);
  process.exit();
}

function refuse(message: string): never {
  throw new BusError("invalid", message);
}

function readKeepHistory(typed: string | undefined): number | undefined {
  if (typed === undefined) return undefined;
  // Months that were read as minutes would delete nearly all of it.
  if (/\dm$/i.test(typed.replaceAll(" ", ""))) {
    refuse("--keep-history: m may be minutes or months. Write min, or days such as 180d");
  }
  return parseDuration("--keep-history", typed, 3_650 * DAY);
}

function readPortFlags(input: Inputs["relay.start"]): Pick<StartOptions, "address" | "tls"> {
  const address = parseListen(input.listen ?? "127.0.0.1:7420");
  const given = readTls(input.tls_cert, input.tls_key);
  if (given && input.own_cert) refuse("pass only one of --own-cert and --tls-cert");
  const needsTls = input.own_cert || !(isLoopback(address.host) || input.allow_plaintext);
  return { address, tls: given ?? (needsTls ? "own" : undefined) };
}

/** The outside cluster that `relay start` was given, if any. */
function readNatsFlags(input: Inputs["relay.start"]): NatsAccess | undefined {
  const { nats, nats_user: user, replicas = 1 } = input;
  if (nats === undefined) {
    const stray = Object.keys(input).find((name) => name.startsWith("nats_"));
    if (stray === undefined && replicas === 1) return undefined;
    const flag = (stray ?? "replicas").replaceAll("_", "-");
    refuse(`--${flag} is for an outside cluster: name it with --nats`);
  }
  const servers = nats.split(",").map(parseNatsUrl);
  const token = readFlagFile("--nats-token-file", input.nats_token_file);
  const pass = readFlagFile("--nats-password-file", input.nats_password_file);
  // The client's parser wants every line, the last too, to end in a bare newline.
  const creds = readFlagFile("--nats-creds-file", input.nats_creds_file)?.replace(/\r\n|$/g, "\n");
  if ((user === undefined) !== (pass === undefined)) {
    refuse("--nats-user and --nats-password-file go together");
  }
  if ([token, user, creds].filter((way) => way !== undefined).length > 1) {
    refuse("pass only one of --nats-token-file, --nats-user and --nats-creds-file");
  }
  if (creds !== undefined && !/BEGIN NATS USER JWT.*BEGIN USER NKEY SEED/s.test(creds)) {
    refuse(
      "--nats-creds-file does not hold a user's JWT and seed. Make one with: nsc generate creds",
    );
  }

  const ca = readAuthority("--nats-ca-file", input.nats_ca_file);
  const identity = readTls(input.nats_cert, input.nats_key, "nats");
  const secure = ca || identity || servers.some((server) => server.startsWith("tls:"));
  for (const server of secure ? [] : servers) {
    refusePlaintext(hostOf(server), input.allow_plaintext ?? false, "Write tls:// in --nats");
  }
  const tls = secure ? { ca, ...identity } : undefined;
  return { servers, replicas, token, user, pass, creds, tls };
}

/** Its errors do not repeat the text, which may hold a password. */
function parseNatsUrl(typed: string): string {
  const url = URL.parse(typed.includes("://") ? typed.trim() : `nats://${typed.trim()}`);
  if (!url?.hostname || !/^(?:nats|tls):$/.test(url.protocol)) {
    refuse("--nats takes nats://HOST:PORT or tls://HOST:PORT, with commas between several");
  }
  if (url.username || url.password) {
    refuse(
      "--nats takes no credentials: other users could read them in the list of processes. " +
        "Pass --nats-token-file, --nats-password-file or --nats-creds-file",
    );
  }
  return `${url.protocol}//${url.host}`;
}

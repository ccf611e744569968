import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { createSecureContext } from "node:tls";
import { z } from "zod";
import { askRelay } from "../../relay/admin-socket.ts";
import { DataDir } from "../../relay/data-dir.ts";
import { signToken } from "../../relay/tokens.ts";
import { relayCommands } from "../cli/commands.ts";
import { asNotes } from "../cli/output.ts";
import { DAY, parseDuration } from "../core/duration.ts";
import { BusError, messageOf } from "../core/errors.ts";
import { parseServer } from "../core/names.ts";
import { excerpt, timestamp } from "../core/text.ts";
import { parseAs } from "../protocol/parse.ts";
import { parseListen, refusePlaintext } from "../protocol/transport.ts";
import { defaultRelayData } from "../system/paths.ts";
import { type Command, type CommandContext, command, untilInterrupted } from "./command.ts";

type InputOf<Name extends keyof typeof relayCommands> = z.output<
  (typeof relayCommands)[Name]["input"]
>;

const LONGEST_TOKEN_MS = 3650 * DAY;

function dataPath(data: string | undefined): string {
  return data === undefined ? defaultRelayData() : resolve(data);
}

function readFlagFile(flag: string, file: string): string {
  try {
    return new TextDecoder().decode(readFileSync(file));
  } catch (error) {
    throw new BusError("invalid", `cannot read ${flag} ${excerpt(file)}: ${messageOf(error)}`);
  }
}

export function readTls(
  certFile: string | undefined,
  keyFile: string | undefined,
): { cert: string; key: string } | undefined {
  if (certFile === undefined && keyFile === undefined) return undefined;
  if (certFile === undefined || keyFile === undefined)
    throw new BusError("invalid", "--tls-cert and --tls-key go together");
  const tls = {
    cert: readFlagFile("--tls-cert", certFile),
    key: readFlagFile("--tls-key", keyFile),
  };
  try {
    createSecureContext(tls);
    return tls;
  } catch (error) {
    throw new BusError(
      "invalid",
      `--tls-cert and --tls-key are not a certificate and its key, in PEM (${messageOf(error)})`,
    );
  }
}

async function start(input: InputOf<"relay.start">, { print }: CommandContext): Promise<void> {
  const { nats, nats_token_file: tokenFile, replicas = 1 } = input;
  const address = parseListen(input.listen ?? "127.0.0.1:7420");
  const tls = readTls(input.tls_cert, input.tls_key);
  if (!tls)
    refusePlaintext(address.host, input.allow_plaintext ?? false, "Pass --tls-cert and --tls-key");
  if (nats === undefined && (replicas > 1 || tokenFile !== undefined)) {
    throw new BusError(
      "invalid",
      "--replicas and --nats-token-file are for an outside cluster: name it with --nats",
    );
  }
  const token =
    tokenFile === undefined ? undefined : readFlagFile("--nats-token-file", tokenFile).trim();
  const [{ runRelay }, { jsonLog }] = await Promise.all([
    import("../../relay/start.ts"),
    import("./json-log.ts"),
  ]);
  await runRelay(
    {
      dataDir: dataPath(input.data),
      address,
      tls,
      nats:
        nats === undefined
          ? undefined
          : { servers: nats.split(",").map((url) => url.trim()), token },
      replicas,
      log: jsonLog("relay"),
      progress: (line) => process.stderr.write(asNotes([line])),
      ready: (url) => void print({ url }, [`relay listening on ${url}`]),
    },
    untilInterrupted().signal,
  );
  process.exit();
}

async function token(
  { server: typed, data, expires = "90d" }: InputOf<"relay.token">,
  { print }: CommandContext,
): Promise<void> {
  const server = parseServer(typed);
  const lifeMs = parseDuration("--expires", expires, LONGEST_TOKEN_MS);
  const directory = new DataDir(dataPath(data));
  const revokedAt =
    directory.revocations().find((revocation) => revocation.server === server)?.at ?? 0;
  const issuedAt = Math.max(Date.now(), revokedAt + 1);
  directory.noteIssued(server, issuedAt);
  const signed = await signToken(directory.signingKey(), {
    server,
    issuedAt,
    expiresAt: issuedAt + lifeMs,
  });
  await print({ server, token: signed, expires: timestamp(issuedAt + lifeMs) }, [signed]);
}

function existingDataDir(data: string | undefined): DataDir {
  const path = dataPath(data);
  if (DataDir.exists(path)) return new DataDir(path);
  throw new BusError("invalid", `${path} is not a relay's directory. Name it with --data`);
}

async function revoke(
  { server: typed, data, release = false }: InputOf<"relay.revoke">,
  { print }: CommandContext,
): Promise<void> {
  const server = parseServer(typed);
  const directory = existingDataDir(data);
  const names = directory.tokenNames();
  if (!names.includes(server)) {
    throw new BusError(
      "not_found",
      `no token was issued to ${server}. There are tokens for: ${names.join(", ") || "nobody"}`,
    );
  }
  // Covers the last token issued, even if the clock has been set back since.
  const revocation = { server, at: Math.max(Date.now(), directory.lastIssuedAt(server)), release };
  directory.noteRevoked(revocation);
  const applied = (await askRelay(directory.path, { op: "revoke", ...revocation })) !== undefined;
  const claims = release ? "its claims are released" : "its claims run to expiry";
  await print({ server, release, applied }, [
    `revoked ${server}${applied ? "" : ", from the relay's next start"}; ${claims}`,
  ]);
}

async function resume({ data }: InputOf<"relay.resume">, { print }: CommandContext): Promise<void> {
  const { path } = existingDataDir(data);
  const reply = await askRelay(path, { op: "resume" });
  if (!reply) throw new BusError("unavailable", `no relay is running on ${path}`);
  const skipped = parseAs(z.array(z.string()), reply.result, "the relay's answer");
  await print({ skipped }, [
    skipped.length > 0
      ? `granting claims without waiting for ${skipped.join(", ")}`
      : "the relay was not waiting for anyone",
  ]);
}

export const commands: Record<keyof typeof relayCommands, Command> = {
  "relay.start": command(relayCommands["relay.start"], start),
  "relay.token": command(relayCommands["relay.token"], token),
  "relay.revoke": command(relayCommands["relay.revoke"], revoke),
  "relay.resume": command(relayCommands["relay.resume"], resume),
};

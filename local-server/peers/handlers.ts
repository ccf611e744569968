import { X509Certificate } from "node:crypto";
import { BusError, EXIT_CODES, messageOf } from "../../packages/base/core/errors.ts";
import { boundedText, LIMITS } from "../../packages/base/core/limits.ts";
import { serverOf, threadOf } from "../../packages/base/core/names.ts";
import { excerpt, timestamp } from "../../packages/base/core/text.ts";
import type { InputOf, ResultOf } from "../../packages/base/protocol/catalogue.ts";
import type { PeerRow, spaceOperations } from "../../packages/base/protocol/operations/space.ts";
import { ignore } from "../../packages/base/system/deferred.ts";
import type { Call, HandlersFor } from "../base/call.ts";
import { pageOf } from "../base/paging.ts";
import { BEFORE_THE_RELAY } from "../claims/scopes.ts";
import { readText } from "../files/caller-files.ts";
import {
  type Network,
  parseRelayUrls,
  parseToken,
  type RelayConfig,
  routeTo,
} from "../link/relay-config.ts";
import type { Services } from "../services.ts";

const TOKEN_BYTES = 8 * 1024;
const CA_BYTES = 1024 * 1024;

async function join(input: InputOf<"join">, call: Call): Promise<ResultOf<"join">> {
  const description = boundedText("--description", input.description, LIMITS.descriptionChars);
  if (/[\n\r\p{Zl}\p{Zp}]/u.test(description)) {
    throw new BusError("invalid", "--description must be one line");
  }
  return { address: await call.services.membership.join(call.thread(), description), description };
}

async function leave(_input: InputOf<"leave">, call: Call): Promise<ResultOf<"leave">> {
  const { link, threads, membership } = call.services;
  const thread = call.thread();
  link.requireConfigured();
  if (!threads.isJoined(thread)) return { left: false, released: 0 };
  const stored = (released: number): void =>
    call.decided({ left: true, released }, BEFORE_THE_RELAY);
  const released = await membership.leave(thread, stored).catch((error: unknown) => {
    if (!(error instanceof BusError)) throw error;
    throw new BusError(
      error.code,
      `${error.message}. You have left, and the relay is told when it is back`,
    );
  });
  return { left: true, released };
}

async function peers(input: InputOf<"peers">, call: Call): Promise<PeerRow[]> {
  const { link, shared } = call.services;
  try {
    shared.mirror.offline = new Set((await (await link.ready()).request({ op: "peers" })).offline);
  } catch (error) {
    if (!(error instanceof BusError) || error.code !== "unavailable") throw error;
    call.exitCode = EXIT_CODES.unavailable;
    call.notes.push(error.message, `the relay is down, ${shared.mirror.age("this list is")}`);
  }
  return pageOf(peerRows(call.services, call.caller.thread), input, call);
}

/** The peers as this server last heard of them. */
export function peerRows({ shared }: Services, caller: string | null): PeerRow[] {
  return [...shared.mirror.peers.values()]
    .sort((a, b) => a.joinedAt - b.joinedAt)
    .map(({ address, description, activity, joinedAt }) => ({
      thread: threadOf(address),
      server: serverOf(address),
      description,
      joined: timestamp(joinedAt),
      online: !shared.mirror.offline.has(serverOf(address)),
      activity,
      you: caller !== null && address === shared.addressOf(caller),
    }));
}

async function connect(input: InputOf<"connect">, call: Call): Promise<ResultOf<"connect">> {
  const { link } = call.services;
  await link.tryAdopting(await configFrom(input, call), input.take_over ?? false);
  return { server: link.server ?? "", url: link.url ?? "" };
}

async function configFrom(input: InputOf<"connect">, call: Call): Promise<RelayConfig> {
  const { url, token_file: file, ca_file: caFile } = input;
  if (url === undefined) {
    const { config } = call.services.link;
    if (config && input.take_over && (file ?? input.token ?? caFile) === undefined)
      return { ...config };
    throw new BusError("invalid", "URL is missing. Write: bus connect URL --token-file FILE");
  }
  const urls = parseRelayUrls(url, input.allow_plaintext ?? false);
  // Failing to read it as a file would print it.
  if (file !== undefined && /eyJ[\w-]+\.eyJ/.test(file)) {
    throw new BusError(
      "invalid",
      "--token-file takes the name of a file, and not the token itself",
    );
  }
  const text =
    file === undefined ? input.token : ((await readText(call.files(), file, TOKEN_BYTES)) ?? "");
  if (text === undefined) {
    throw new BusError(
      "invalid",
      "--token-file is missing. Make one beside the relay with: bus relay token NAME",
    );
  }
  const token = parseToken(text, file === undefined ? "the token field" : excerpt(file));
  const ca = caFile === undefined ? null : await readCertificates(caFile, call);
  const config = { urls, token, ca, environment: await environmentOf(call) };
  // Refuses a proxy that cannot be used.
  for (const url of urls) routeTo(url, config);
  return config;
}

async function environmentOf(call: Call): Promise<Network["environment"]> {
  if (!call.caller.network) return undefined;
  const { NODE_EXTRA_CA_CERTS, SSL_CERT_FILE, ...proxies } = call.caller.network;
  let extraCa = "";
  for (const [variable, file] of Object.entries({ NODE_EXTRA_CA_CERTS, SSL_CERT_FILE })) {
    try {
      if (file) extraCa += `${await readCertificates(file, call)}\n`;
    } catch (error) {
      // Node too goes on without it, and the relay's certificate may not need it.
      call.notes.push(`${variable} is left out: ${messageOf(error)}`);
    }
  }
  return { proxies, extraCa: extraCa || null };
}

async function readCertificates(file: string, call: Call): Promise<string> {
  const text = (await readText(call.files(), file, CA_BYTES)) ?? "";
  try {
    new X509Certificate(text);
    return text;
  } catch {
    throw new BusError("invalid", `${excerpt(file)} does not hold a certificate in PEM`);
  }
}

async function disconnect(
  _input: InputOf<"disconnect">,
  call: Call,
): Promise<ResultOf<"disconnect">> {
  if (!call.services.link.config) return { disconnected: false };
  if (!(await forgetRelay(call.services))) {
    call.notes.push(
      "the relay could not be told, so it keeps this server's claims until they expire",
    );
  }
  return { disconnected: true };
}

/** Takes every thread out of the shared space and ends the link. Returns whether the relay heard. */
export async function forgetRelay({
  link,
  membership,
  shared,
  position,
}: Services): Promise<boolean> {
  await link.ready().catch(ignore);
  const heard = await membership.departAll("disconnected");
  link.adopt(null);
  shared.settleAll();
  shared.mirror.replace([]);
  position.server = null;
  position.resentTo = null;
  shared.mirror.save();
  return heard;
}

export const spaceHandlers: HandlersFor<typeof spaceOperations> = {
  join,
  leave,
  peers,
  connect,
  disconnect,
};

import { X509Certificate } from "node:crypto";
import { BusError, excerpt, messageOf } from "../../packages/base/core/index.ts";
import type { InputOf, ResultOf } from "../../packages/base/protocol/index.ts";
import type { Call } from "../base/index.ts";
import { readText } from "../files/index.ts";
import type { Link } from "./link.ts";
import {
  type Network,
  parseRelayUrls,
  parseToken,
  type RelayConfig,
  routeTo,
} from "./relay-config.ts";

const TOKEN_BYTES = 8 * 1024;
const CA_BYTES = 1024 * 1024;

type ConnectCall = Call<{ link: Link }>;

export async function connect(
  input: InputOf<"connect">,
  call: ConnectCall,
): Promise<ResultOf<"connect">> {
  const { link } = call.services;
  await link.tryAdopting(await configFrom(input, call), input.take_over ?? false);
  return { server: link.server ?? "", url: link.url ?? "" };
}

async function configFrom(input: InputOf<"connect">, call: ConnectCall): Promise<RelayConfig> {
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

async function environmentOf(call: ConnectCall): Promise<Network["environment"]> {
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

async function readCertificates(file: string, call: ConnectCall): Promise<string> {
  const text = (await readText(call.files(), file, CA_BYTES)) ?? "";
  try {
    new X509Certificate(text);
    return text;
  } catch {
    throw new BusError("invalid", `${excerpt(file)} does not hold a certificate in PEM`);
  }
}

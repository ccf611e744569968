import { X509Certificate } from "node:crypto";
import {
  BusError,
  excerpt,
  INVITE_PREFIX,
  isJob,
  messageOf,
  withoutInvites,
} from "../../packages/base/core/index.ts";
import {
  grantedAt,
  INVITE_CHARS,
  type InputOf,
  type Invite,
  looksLikeInvite,
  parseInvite,
  parseRelayUrls,
  type ResultOf,
  readToken,
} from "../../packages/base/protocol/index.ts";
import type { Call } from "../base/index.ts";
import { readText } from "../files/index.ts";
import type { Link } from "./link.ts";
import {
  configOf,
  configOfToken,
  type Network,
  parseToken,
  type RelayConfig,
  routeTo,
} from "./relay-config.ts";

const CA_BYTES = 1024 * 1024;
const INVITE_MISSING = "INVITE is missing. Make one beside the relay with: bus relay invite NAME";
const URL_MISSING = "URL is missing. Write: bus connect URL --token-file FILE";
const TOKEN_MISSING = "--token-file is missing. Or use an invite, from: bus relay invite NAME";

type ConnectInput = InputOf<"connect">;
type ConnectCall = Call<{ link: Link }>;

export async function connect(
  input: ConnectInput,
  call: ConnectCall,
): Promise<ResultOf<"connect">> {
  const { link, settings } = call.services;
  await link.tryAdopting(await configFrom(input, call), input.take_over ?? false);
  if (input.auto_join) settings.set("autoJoin", "true");
  return {
    server: link.server ?? "",
    url: link.url ?? "",
    local_repos: settings.get("localRepos"),
    auto_join: settings.get("autoJoin") === "true",
  };
}

async function configFrom(input: ConnectInput, call: ConnectCall): Promise<RelayConfig> {
  const stored = call.services.link.config;
  const { url, ca_file: caFile, allow_plaintext: allowPlaintext = false } = input;
  const invite = await readInvite(input, call);
  const urls = url === undefined || invite ? undefined : parseRelayUrls(url, allowPlaintext);
  const token = await readTokenOf(input, call);
  let config: RelayConfig;
  if (invite && token) throw new BusError("invalid", "pass an invite or a token, and not both");
  if (invite) config = resuming(configOf(invite, allowPlaintext), stored);
  else if (urls && token) config = configOfToken(urls, token);
  else if (token) throw new BusError("invalid", URL_MISSING);
  else if (stored && mayShowToken(stored, urls ?? [], caFile))
    config = { ...stored, urls: urls ?? stored.urls };
  else throw new BusError("invalid", urls ? TOKEN_MISSING : INVITE_MISSING);

  if (isJob(readToken(config.token)?.server ?? "")) {
    throw new BusError(
      "invalid",
      "that invite is for jobs, which do not connect. Set it as BUS_INVITE",
    );
  }
  if (caFile !== undefined) {
    config = { ...config, ca: await readCertificates(caFile, call), pinned: false };
  }
  const onlyTakesOver = input.take_over && !invite && !urls;
  if (!onlyTakesOver) config.environment = await environmentOf(call);
  // Refuses a proxy that cannot be used.
  for (const url of config.urls) routeTo(url, config);
  return config;
}

/** The stored token goes to a new URL only if the pin will show that it leads to the same relay. */
function mayShowToken(stored: RelayConfig, urls: string[], caFile: string | undefined): boolean {
  const isPinned = stored.pinned && caFile === undefined;
  return urls.every((url) => stored.urls.includes(url) || (isPinned && url.startsWith("wss:")));
}

/** A home that has used this very invite goes on with what it got for it. */
function resuming(invited: RelayConfig, stored: RelayConfig | null): RelayConfig {
  const [invite, own] = [readToken(invited.token), stored && readToken(stored.token)];
  const isUsed = invite && own?.server === invite.server && own.issuedAt === grantedAt(invite);
  return stored && isUsed ? { ...stored } : invited;
}

async function readInvite(input: ConnectInput, call: ConnectCall): Promise<Invite | undefined> {
  const { url, invite_file: file } = input;
  if (file === undefined) {
    return url !== undefined && looksLikeInvite(url) ? parseInvite(url, "the argument") : undefined;
  }
  if (url !== undefined)
    throw new BusError("invalid", "--invite-file takes no other invite or URL");
  return parseInvite(await readSecret("--invite-file", file, call), excerpt(file));
}

async function readTokenOf(input: ConnectInput, call: ConnectCall): Promise<string | undefined> {
  const { token, token_file: file } = input;
  if (file === undefined) return token === undefined ? token : parseToken(token, "the token field");
  const text = await readSecret("--token-file", file, call);
  if (!text.includes(INVITE_PREFIX) || text.includes(".")) return parseToken(text, excerpt(file));
  throw new BusError("invalid", `${excerpt(file)} holds an invite. Pass it with --invite-file`);
}

async function readSecret(flag: string, file: string, call: ConnectCall): Promise<string> {
  // Failing to read it as a file would print it.
  if (/eyJ[\w-]+\.eyJ/.test(file) || file !== withoutInvites(file)) {
    const secret = flag === "--token-file" ? "token" : "invite";
    throw new BusError("invalid", `${flag} takes the name of a file, and not the ${secret} itself`);
  }
  return (await readText(call.files(), file, INVITE_CHARS)) ?? "";
}

/** The proxies and the extra authorities that the caller has set. */
export async function environmentOf(call: Call<unknown>): Promise<Network["environment"]> {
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

async function readCertificates(file: string, call: Call<unknown>): Promise<string> {
  const text = (await readText(call.files(), file, CA_BYTES)) ?? "";
  try {
    new X509Certificate(text);
    return text;
  } catch {
    throw new BusError("invalid", `${excerpt(file)} does not hold a certificate in PEM`);
  }
}

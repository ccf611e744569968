import { X509Certificate } from "node:crypto";
import { deflateSync, inflateSync } from "node:zlib";
import * as z from "zod";
import { attempt, BusError, INVITE_PREFIX } from "../core/index.ts";
import { readToken } from "./token.ts";

// An invite is one word: a prefix, then JSON in zlib and base64url. zlib's checksum shows any damage.

export const INVITE_URLS = 16;
export const INVITE_CHARS = 16 * 1024;

const invite = z.object({
  urls: z.array(z.string()).min(1).max(INVITE_URLS),
  /** The pin: the relay's own authority, in PEM. Null if it has another certificate, or none. */
  ca: z
    .string()
    .refine((pem) => attempt(() => new X509Certificate(pem)) !== undefined)
    .nullable(),
  /** The secret. It goes in the hello, as any token does. */
  token: z.string().refine((token) => readToken(token) !== undefined),
});
export type Invite = z.infer<typeof invite>;

const inviteAsJson = z.object({ invite: z.string() });

export function encodeInvite(content: Invite): string {
  return INVITE_PREFIX + deflateSync(JSON.stringify(content)).toString("base64url");
}

/** Whether `text` was meant for an invite, whole or not, and so must not be repeated. */
export function looksLikeInvite(text: string): boolean {
  if (/^\W*\w+:\/\//.test(text)) return false;
  return text.includes(INVITE_PREFIX) || /[\w-]{64}/.test(text);
}

/** Finds the invite in what `relay invite` prints, also if that was quoted, wrapped or added to. */
export function parseInvite(text: string, source: string): Invite {
  const printed = attempt(() => inviteAsJson.parse(JSON.parse(text)).invite) ?? text;
  const word = printed.length > INVITE_CHARS ? "" : printed.replace(/\s/g, "");
  const start = word.indexOf(INVITE_PREFIX);
  if (start < 0) {
    throw new BusError(
      "invalid",
      `${source} is not an invite, which starts with ${INVITE_PREFIX}. Make one beside the relay with: bus relay invite NAME`,
    );
  }
  const content = attempt(() => {
    // zlib knows where it ends, and ignores what follows.
    const packed = Buffer.from(word.slice(start + INVITE_PREFIX.length), "base64url");
    const json = inflateSync(packed, { maxOutputLength: INVITE_CHARS }).toString();
    return invite.parse(JSON.parse(json));
  });
  if (content) return content;
  throw new BusError("invalid", `${source} is cut short or damaged. Copy the whole invite again`);
}

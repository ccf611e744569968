import { attempt, BusError, unquote } from "../../packages/base/core/index.ts";
import { type InputOf, isLoopback } from "../../packages/base/protocol/index.ts";
import type { Call } from "../base/index.ts";
import { readText } from "../files/index.ts";
import { RAISED } from "./webhook.ts";

// Reads what `webhook add` is given. No error repeats it, since a URL or a secret may be in the
// wrong place.

type AddInput = InputOf<"webhook.add">;

const URL_CHARS = 4_096;
export const MAKE_SECRET = 'echo "whsec_$(openssl rand -base64 32)"';

function refuse(why: string): never {
  throw new BusError("invalid", why);
}

/** One value, without the quotes and line breaks that saving it may have added. */
function unwrap(text: string): string {
  return unquote(text.trim()).replace(/\s*[\r\n]\s*/g, "");
}

async function readFile(flag: string, file: string, call: Call<unknown>): Promise<string> {
  const files = call.files();
  const text = await readText(files, file, 2 * URL_CHARS).catch((error: unknown) => {
    if (!(error instanceof BusError)) throw error;
    return null;
  });
  return text ?? refuse(`${flag} takes the name of a readable file, which has one line of text`);
}

export async function readUrl(input: AddInput, call: Call<unknown>): Promise<string> {
  const { url: typed, url_file: file, allow_plaintext: allowPlaintext } = input;
  if ((typed === undefined) === (file === undefined)) refuse("give either a URL or --url-file");
  const text = typed ?? (await readFile("--url-file", file ?? "", call));
  if (/\S\s+https?:/i.test(text)) refuse("that is more than one URL. Add a webhook for each");
  const line = unwrap(text);
  const url = /^https?:\/\/\S+$/i.test(line) && line.length <= URL_CHARS && URL.parse(line);
  if (!url || attempt(() => decodeURIComponent(url.username + url.password)) === undefined) {
    refuse("that is not a URL: write https://HOST/PATH, in up to 4,096 characters");
  }
  if (url.protocol === "http:" && !isLoopback(url.hostname) && !allowPlaintext) {
    refuse(
      "http:// beyond loopback would expose the URL and its alerts. " +
        "Use https://, or pass --allow-plaintext on a private network",
    );
  }
  return url.href;
}

/** In base64. */
export async function readSecret(file: string, call: Call<unknown>): Promise<string> {
  const text = unwrap(await readFile("--secret-file", file, call));
  const [, base64 = ""] = /^(?:whsec_)?([A-Za-z0-9+/]+={0,2})$/.exec(text) ?? [];
  const bytes = Buffer.from(base64, "base64");
  if (bytes.length >= 24 && bytes.length <= 64) return bytes.toString("base64");
  return refuse(`a secret is whsec_ and 24 to 64 bytes in base64. Make one with: ${MAKE_SECRET}`);
}

export function parseName(typed: string): string {
  const name = typed.trim().toLowerCase();
  if (/^(?!whsec_)[a-z0-9][\w.-]{0,31}$/.test(name)) return name;
  return refuse("a webhook's name has up to 32 letters, digits and _ . -");
}

/** Each may be a list, or end in `.*`, as for `events --type`. */
export function parseTypes(typed: string[] = []): string[] {
  if (typed.length === 0) return [RAISED];
  const words = typed.flatMap((list) => list.match(/[^\s,]+/g) ?? "");
  const types = [...new Set(words.map((word) => word.replace(/\.?\*?$/, "")))];
  const isType = (type: string): boolean =>
    /^[A-Za-z0-9][\w.:@/-]{0,127}$/.test(type) && !type.includes("://");
  if (types.length <= 32 && types.every(isType)) return types;
  return refuse("--type takes up to 32 types of event, such as bus.attention or bus.task.failed");
}

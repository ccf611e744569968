import { BusError } from "./errors.ts";
import { isRoleAddress } from "./roles.ts";
import { excerpt } from "./text.ts";

export const THREAD_PATTERN = /^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$/;
/** What follows a dot is for jobs: see `jobs.ts`. */
export const SERVER_PATTERN = /^[a-z0-9][a-z0-9-]{0,31}(?:\.(?:jobs|[0-9a-f]{16}))?$/;

/** The sender of the bus's own notices. No thread may take this name. */
export const BUS_SENDER = "bus";

export interface Address {
  thread: string;
  /** Null for a thread of this server. */
  server: string | null;
}

export function parseThread(text: string): string {
  if (!THREAD_PATTERN.test(text)) {
    const rule = "up to 64 letters, digits, '_' and '-', starting with a letter or digit";
    throw new BusError("invalid", `${excerpt(text)} is not a thread name: use ${rule}`);
  }
  if (text === BUS_SENDER) {
    throw new BusError("invalid", `the name '${BUS_SENDER}' is kept for the bus's own notices`);
  }
  return text;
}

export function parseServer(text: string): string {
  if (SERVER_PATTERN.test(text)) return text;
  const rule = "up to 32 lower-case letters, digits and '-', starting with a letter or digit";
  throw new BusError("invalid", `${excerpt(text)} is not a server name: use ${rule}`);
}

/** Reads `T` or `T@S`. The name of `ownServer` folds to a local address. */
export function parseAddress(text: string, ownServer: string | null): Address {
  if (isRoleAddress(text)) {
    throw new BusError("invalid", `${excerpt(text)} is a role, and this needs one thread by name`);
  }
  const { thread, server } = splitAddress(text.trim());
  const name = server === null ? null : parseServer(server.toLowerCase());
  return { thread: parseThread(thread), server: name === ownServer ? null : name };
}

export function splitAddress(address: string): Address {
  const at = address.indexOf("@");
  if (at < 0) return { thread: address, server: null };
  return { thread: address.slice(0, at), server: address.slice(at + 1) };
}

export function formatAddress(thread: string, server: string | null): string {
  return server === null ? thread : `${thread}@${server}`;
}

/** Whether a folded address is of another server. */
export function isRemote(address: string): boolean {
  return address.includes("@");
}

export function threadOf(address: string): string {
  return splitAddress(address).thread;
}

/** The server in `T@S`. */
export function serverOf(sharedAddress: string): string {
  return sharedAddress.slice(sharedAddress.indexOf("@") + 1);
}

/** Each `bus hold` claims as a thread of its own, so that two run by one caller exclude each other. */
export function holdThread(uuid: string): string {
  return `hold-${uuid.slice(-12)}`;
}

/** A hold that calls with an HTTP key has the key's id in its name, so no other key can act as it. */
export function holdThreadOfKey(hold: string, keyId: string): string {
  return `${hold}-${keyId}`;
}

export function isHoldThread(name: string): boolean {
  return /^hold(?:-[0-9a-f]{12}){1,2}$/.test(name);
}

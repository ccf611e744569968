// `bus` and the MCP server give every call an idempotency key of their own, so that they can repeat it
// when the server dies before answering. The `bus` executable loads this, so it imports no library.

const OWN_KEY = /^bus-own-[a-z\d]+-[a-z\d]+-[a-z\d]+$/;

/** It has to be unique but not secret, and `node:crypto` would slow the start of `bus`. */
export function newOwnKey(): string {
  const parts = [Date.now(), process.pid, Math.floor(Math.random() * 2 ** 53)];
  return `bus-own-${parts.map((part) => part.toString(36)).join("-")}`;
}

/** Such a key covers one run of a command. The same command, typed again, gets another. */
export function isOwnKey(key: unknown): key is string {
  return typeof key === "string" && OWN_KEY.test(key);
}

/** The caller's key, if it gave one, comes first. */
export function withOwnKey(input: Record<string, unknown>): Record<string, unknown> {
  return { ...input, idempotency_key: input.idempotency_key ?? newOwnKey() };
}

/** Why a call failed. Programs branch on these, so one is never used for another's cause. */
export const EXIT_CODES = {
  invalid: 1,
  limit: 1,
  unknown_address: 1,
  not_joined: 1,
  not_held: 1,
  not_found: 1,
  conflict: 1,
  deadlock: 1,
  no_relay: 1,
  unsupported: 1,
  unauthorized: 1,
  forbidden: 1,
  internal: 1,
  blind: 2,
  unavailable: 69,
  busy: 75,
} as const;

export type ErrorCode = keyof typeof EXIT_CODES;

export const INVITE_PREFIX = "bus1_";
const INVITE = new RegExp(`${INVITE_PREFIX}[\\w-]{32,}`, "g");

/** An invite is a secret, and errors repeat what was typed, wherever it was typed by mistake. */
export function withoutInvites(text: string): string {
  return text.replace(INVITE, `${INVITE_PREFIX}…`);
}

/** An expected failure. Its message names the cause and what to try next. */
export class BusError extends Error {
  override readonly name = "BusError";

  constructor(
    readonly code: ErrorCode,
    message: string,
    /** Facts that a program can act on, shown beside `code` and `message` in JSON. */
    readonly details?: Record<string, unknown>,
  ) {
    super(withoutInvites(message));
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function asBusError(error: unknown): BusError {
  return error instanceof BusError ? error : new BusError("internal", messageOf(error));
}

/** The `code` that Node, SQLite and others put on their errors. */
export function systemCodeOf(error: unknown): unknown {
  return error instanceof Error && "code" in error ? error.code : undefined;
}

/** What `read` returns, or undefined if it throws: for input whose faults need no telling apart. */
export function attempt<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

/** States an invariant. A breach is a bug, and a server that meets one starts again from its store. */
export function assert(holds: unknown, invariant: string): asserts holds {
  if (!holds) throw new Error(`broken invariant: ${invariant}`);
}

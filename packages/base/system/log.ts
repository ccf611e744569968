type Write = (facts: Record<string, unknown>, message: string) => void;

/** The part of pino that we use. Never log a token, or a message's fields or body. */
export interface Log {
  info: Write;
  warn: Write;
  error: Write;
}

export const STREAMS = ["events", "commands"] as const;
export type StreamName = (typeof STREAMS)[number];

/** Who published an entry, and for whom. */
export interface Origin {
  source: string;
  target?: string | undefined;
  correlation_id?: string | undefined;
  session_id?: string | undefined;
  /** The thread that made the call. The server sets it, so it cannot be forged. */
  publisher?: string | undefined;
}

export interface Envelope extends Origin {
  type: string;
  ts: string;
  /** The key of the resource that it is about. */
  ref?: string;
  payload: unknown;
}

export interface Entry {
  /** Counts from 1 in each stream, with no gaps. */
  stream_id: number;
  envelope: Envelope;
}

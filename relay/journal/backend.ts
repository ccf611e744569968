import type { Store } from "./store.ts";

/** One connection to what the relays share. It is never reused after a doubt. */
export interface Backend {
  /** The current store. If there is none it is created, to wait for the `known` servers. */
  openStore(known: string[]): Promise<Store>;
  /** A second connection, if that would save each write to `store` a hop. */
  connectNearer(store: Store): Promise<Backend | undefined>;
  /** Asks whether a relay is active. Only liveness rests on the answer, never safety. */
  probe(): Promise<"active" | "nobody" | "silent">;
  /** Answers probes, and operators' requests, until the connection closes. */
  announce(answerAdmin: (request: string) => Promise<string>): void;
  askActive(request: string): Promise<string>;
  /** Resolves, with the reason, when the connection is lost or closed. */
  readonly closed: Promise<string>;
  close(): Promise<void>;
}

export interface Revocation {
  server: string;
  at: number;
  release: boolean;
  /** Only its older tokens are refused, so its mail waits for it. */
  retired?: boolean | undefined;
  /** Nothing is left of it but the refusal of its tokens, and its name is free again. */
  forgotten?: boolean | undefined;
}

/** What a relay keeps outside the store, so that it survives the store's loss. */
export interface Registry {
  knownServers(): string[];
  meet(server: string): void;
  /** No new store waits for `server`, until it is met again. */
  forget(server: string): void;
  revocations(): Revocation[];
  /** The server has a newer token, and the store refuses those issued up to `at`. */
  noteRetired(server: string, at: number): void;
  publicKey(): string;
}

import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { BusError } from "../../packages/base/core/errors.ts";
import type { CloseReason, Forwarded, Hello } from "../../packages/base/protocol/link.ts";
import type { RelayState } from "../../packages/base/protocol/operations/server.ts";
import { readToken } from "../../packages/base/protocol/token.ts";
import type { Cancel } from "../../packages/base/system/clock.ts";
import { type Deferred, deferred } from "../../packages/base/system/deferred.ts";
import { Emitter } from "../../packages/base/system/emitter.ts";
import type { Foundation } from "../base/foundation.ts";
import { Connection, type FrameStamp, type Push } from "./connection.ts";
import type { Dial } from "./dial.ts";
import { failureOf, isPassing, namingProxy } from "./ending.ts";
import type { Position } from "./position.ts";
import { RELAY_CONFIG, type RelayConfig, relayConfig } from "./relay-config.ts";

const FIRST_RETRY_MS = 50;
const RETRY_MS = 750;
/** After this long without a relay, or after a refusal, it is tried less often. */
const LONG_OUTAGE_MS = 60_000;
const SLOW_RETRY_MS = 5_000;
/** How long a call waits for a connection: briefly when the last try failed. */
const WAIT_WHEN_DOWN_MS = 750;
const WAIT_MS = 3_000;
const CONNECT_WAIT_MS = 9_000;

/** What keeps this server's state in step with the relay's. */
export interface Follower {
  seen(): Hello["seen"];
  framed(stamp: FrameStamp, connection: Connection): void;
  pushed(item: Push, connection: Connection, urls: string[]): void;
  /** `onTrial`: the token may be a candidate, whose refusal says nothing about this server. */
  ended(ending: CloseReason, onTrial: boolean): void;
}

/** Keeps a connection to the relay, trying its URLs in turn and never giving up. */
export class Link {
  readonly changed: Emitter<RelayState>;
  state: RelayState;
  /** Set once a connection has reconciled, and may take requests. */
  up: Connection | undefined;
  config: RelayConfig | null;
  /** The URL in use, or the last one tried. */
  url: string | null;
  /** Why the last pass over the URLs failed. */
  trouble: CloseReason | undefined;
  /** What other servers send this one, about boards. */
  readonly forwarded = new Emitter<Forwarded>();
  private connection: Connection | undefined;
  private pass: { untried: string[]; refusal?: CloseReason; done: Deferred<void> } | undefined;
  private downSince: number;
  private failures = 0;
  private cancelRetry: Cancel | undefined;
  private trying = false;
  /** The candidate that may take its name from another home. */
  private takingOver: RelayConfig | undefined;
  private follower: Follower | undefined;

  constructor(
    private readonly base: Foundation,
    private readonly dial: Dial,
    private readonly position: Position,
  ) {
    this.changed = position.linkChanged;
    this.config = base.store.readMeta(RELAY_CONFIG, z.nullable(relayConfig)) ?? null;
    this.url = this.config?.urls[0] ?? null;
    this.state = this.config ? "down" : "off";
    this.downSince = base.clock.steady();
  }

  /** This server's name: the one in the last token that the relay accepted. */
  get server(): string | null {
    return this.position.server;
  }

  start(follower: Follower): void {
    this.follower = follower;
    this.startPass();
  }

  requireConfigured(): void {
    if (this.config) return;
    throw new BusError(
      "no_relay",
      "no relay is configured. Connect to one with: bus connect URL --token-file FILE",
    );
  }

  /** The connection, after a short wait if there is none. Throws why there is still none. */
  async ready(): Promise<Connection> {
    this.requireConfigured();
    if (!this.up) {
      this.startPass();
      await this.passEnds(this.trouble ? WAIT_WHEN_DOWN_MS : WAIT_MS);
      if (this.trouble && this.connection?.phase === "syncing") {
        await this.passEnds(WAIT_MS - WAIT_WHEN_DOWN_MS);
      }
    }
    if (this.up) return this.up;
    this.requireConfigured();
    throw this.failure();
  }

  /** Uses `config` from now on, whether or not its relay answers. */
  adopt(config: RelayConfig | null): void {
    this.base.store.writeMeta(RELAY_CONFIG, config);
    this.use(config);
  }

  /**
   * Uses `config` only if its relay accepts it. Otherwise the old one stays. A new token for the
   * same name is a rotation: the connection lasts, and the relay then refuses older tokens.
   */
  async tryAdopting(config: RelayConfig, takeOver: boolean): Promise<void> {
    if (this.trying) {
      throw new BusError("conflict", "another connect is under way. Try again when it has ended");
    }
    const { config: old, up, url } = this;
    const { token, urls } = config;
    const rotates = old !== null && readToken(token)?.server === this.server;
    this.trying = true;
    if (takeOver) this.takingOver = config;
    try {
      if (
        rotates &&
        up &&
        isDeepStrictEqual([config.ca, config.environment], [old.ca, old.environment]) &&
        urls.includes(url ?? "")
      ) {
        await this.rotate(up, token, false);
        this.requireStill(old);
        this.config = config;
      } else await this.reconnectWith(config);
      this.base.store.writeMeta(RELAY_CONFIG, config);
      if (!rotates) return;
      // Only once the new token is on disk, or a crash would leave this server with none.
      await this.base.store.durable();
      await this.rotate(await this.ready(), token, true);
    } finally {
      this.trying = false;
      this.takingOver = undefined;
    }
  }

  close(): void {
    this.follower = undefined;
    this.hangUp("this server is stopping");
  }

  private async rotate(connection: Connection, token: string, retireOlder: boolean): Promise<void> {
    await connection.request({ op: "rotate", token, retireOlder }).catch((error: unknown) => {
      if (!(error instanceof BusError) || error.code !== "unauthorized") throw error;
      throw failureOf({ cause: "token", message: error.message }, this.url ?? "");
    });
  }

  private async reconnectWith(config: RelayConfig): Promise<void> {
    const old = this.config;
    this.use(config);
    await this.passEnds(CONNECT_WAIT_MS);
    this.requireStill(config);
    if (this.up) return;
    const failure = this.failure();
    this.use(old);
    throw failure;
  }

  private requireStill(config: RelayConfig): void {
    if (this.config !== config) {
      throw new BusError("conflict", "the relay's settings were changed meanwhile");
    }
  }

  private use(config: RelayConfig | null): void {
    if (JSON.stringify(config) === JSON.stringify(this.config) && this.up) {
      this.config = config;
      return;
    }
    this.hangUp("this server's relay was changed");
    this.config = config;
    this.url = config?.urls[0] ?? null;
    this.trouble = undefined;
    this.become(config ? "down" : "off");
    this.startPass();
  }

  private hangUp(message: string): void {
    const { connection, pass } = this;
    this.cancelRetry?.();
    this.connection = undefined;
    this.up = undefined;
    this.pass = undefined;
    pass?.done.resolve();
    connection?.end({ cause: "unavailable", message });
  }

  /** Why there is no connection. */
  failure(): BusError {
    return failureOf(
      this.trouble ?? { cause: "unavailable", message: "it does not answer" },
      this.url ?? "",
    );
  }

  private passEnds(ms: number): Promise<void> {
    return new Promise((resolve) => {
      const cancel = this.base.clock.after(ms, resolve);
      void (this.pass?.done.promise ?? Promise.resolve()).then(cancel).then(resolve);
    });
  }

  private startPass(): void {
    if (this.connection || !this.config || !this.follower) return;
    this.cancelRetry?.();
    // The URL that failed last goes last: it may be a frozen relay, which is slow to fail.
    const { urls } = this.config;
    const first = this.failures === 0 && !this.trouble ? 0 : urls.indexOf(this.url ?? "") + 1;
    this.pass = { untried: [...urls.slice(first), ...urls.slice(0, first)], done: deferred() };
    this.dialNext(this.config, this.follower);
  }

  private dialNext(config: RelayConfig, follower: Follower): void {
    const { clock, store } = this.base;
    const url = this.pass?.untried.shift() ?? "";
    const { token } = config;
    this.url = url;
    const connection: Connection = new Connection({
      dial: this.dial,
      url,
      network: config,
      clock,
      hello: () => ({
        token,
        home: this.position.home,
        secrets: this.position.secrets,
        takeOver: this.takingOver === config,
        seen: follower.seen(),
      }),
      framed: (stamp) => follower.framed(stamp, connection),
      pushed: (item) => {
        if (item.type === "forwarded") return this.forwarded.emit(item);
        follower.pushed(item, connection, config.urls);
        if (item.type === "synced") this.connected(connection);
      },
      ended: (ending) => {
        if (this.connection !== connection) return;
        this.lost(namingProxy(ending, url, config), config, follower);
        follower.ended(ending, this.trying);
      },
      broke: (error) => store.fail(error),
    });
    this.connection = connection;
  }

  private connected(connection: Connection): void {
    this.up = connection;
    this.trouble = undefined;
    this.failures = 0;
    this.pass?.done.resolve();
    this.pass = undefined;
    this.become("connected");
  }

  private lost(ending: CloseReason, config: RelayConfig, follower: Follower): void {
    const { clock } = this.base;
    const { pass } = this;
    if (this.up) this.downSince = clock.steady();
    this.connection = undefined;
    this.up = undefined;
    if (pass && !isPassing(ending)) pass.refusal = ending;
    if (pass?.untried.length) return this.dialNext(config, follower);

    this.trouble = pass?.refusal ?? ending;
    this.pass = undefined;
    pass?.done.resolve();
    this.become(isPassing(this.trouble) ? "down" : "refused");
    const slow = this.state === "refused" || clock.steady() - this.downSince > LONG_OUTAGE_MS;
    const delayMs = slow ? SLOW_RETRY_MS : Math.min(RETRY_MS, FIRST_RETRY_MS * 2 ** this.failures);
    this.failures++;
    // Jitter keeps many servers from returning at the same instant.
    this.cancelRetry = clock.after(delayMs * (0.5 + clock.random() / 2), () => this.startPass());
  }

  private become(state: RelayState): void {
    if (state === this.state) return;
    this.state = state;
    this.base.log.info(
      { state, url: this.url, why: this.trouble?.message },
      "link to the relay changed",
    );
    this.changed.emit(state);
  }
}

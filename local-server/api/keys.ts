import { hash, randomBytes } from "node:crypto";
import { Multimap } from "../../packages/base/core/multimap.ts";
import { Alarm } from "../../packages/base/system/alarm.ts";
import type { Cancel } from "../../packages/base/system/clock.ts";
import { Emitter } from "../../packages/base/system/emitter.ts";
import type { Foundation } from "../base/foundation.ts";

export interface ApiKey {
  id: string;
  hash: string;
  thread: string | null;
  readOnly: 0 | 1;
  createdAt: number;
  expiresAt: number | null;
}

/** The keys of the HTTP API. A key is 256 random bits, so a plain hash of it is safe to keep. */
export class Keys {
  readonly changed = new Emitter<"created" | "revoked">();
  private readonly byHash = new Map<string, ApiKey>();
  private readonly users = new Multimap<string, () => void>();
  private readonly alarm: Alarm;

  constructor(private readonly base: Foundation) {
    const sql = `SELECT id, hash, thread, read_only AS readOnly, created_at AS createdAt,
      expires_at AS expiresAt FROM api_keys ORDER BY created_at`;
    for (const key of base.store.all<ApiKey>(sql)) this.byHash.set(key.hash, key);
    this.alarm = new Alarm(base.clock, () => this.expire());
  }

  start(): void {
    if (this.byHash.size > 0) this.alarm.within(0);
  }

  list(): ApiKey[] {
    return [...this.byHash.values()].filter((key) => this.leftMs(key) > 0);
  }

  find(secret: string): ApiKey | undefined {
    const key = this.byHash.get(hash("sha256", secret));
    return key && this.isLive(key) ? key : undefined;
  }

  isLive(key: ApiKey): boolean {
    return this.byHash.has(key.hash) && this.leftMs(key) > 0;
  }

  create(
    thread: string | null,
    readOnly: boolean,
    lastsMs: number | null,
  ): ApiKey & { secret: string } {
    const { store, clock } = this.base;
    const id = randomBytes(6).toString("hex");
    const secret = `bus_${id}_${randomBytes(32).toString("base64url")}`;
    const createdAt = clock.wall();
    const key: ApiKey = {
      id,
      hash: hash("sha256", secret),
      thread,
      readOnly: readOnly ? 1 : 0,
      createdAt,
      expiresAt: lastsMs === null ? null : createdAt + lastsMs,
    };
    store.run(
      "INSERT INTO api_keys VALUES (@id, @hash, @thread, @readOnly, @createdAt, @expiresAt)",
      key,
    );
    this.byHash.set(key.hash, key);
    this.alarm.within(this.leftMs(key));
    this.changed.emit("created");
    return { ...key, secret };
  }

  revoke(key: ApiKey): void {
    this.base.store.run("DELETE FROM api_keys WHERE id = ?", key.id);
    this.byHash.delete(key.hash);
    this.changed.emit("revoked");
    for (const end of this.users.get(key.id)) end();
  }

  /** For a call or a stream that stays open: `end` runs once `key` can no longer be vouched for. */
  whenEnded(key: ApiKey, end: () => void): Cancel {
    if (this.byHash.has(key.hash)) this.users.add(key.id, end);
    else end();
    return (): void => this.users.delete(key.id, end);
  }

  close(): void {
    this.alarm.stop();
    for (const id of [...this.users.keys()]) for (const end of this.users.get(id)) end();
  }

  private leftMs({ expiresAt }: ApiKey): number {
    return (expiresAt ?? Number.POSITIVE_INFINITY) - this.base.clock.wall();
  }

  private expire(): void {
    for (const key of this.byHash.values()) {
      if (this.leftMs(key) <= 0) this.revoke(key);
      else this.alarm.within(this.leftMs(key));
    }
  }
}

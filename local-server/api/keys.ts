import { hash, randomBytes } from "node:crypto";
import * as z from "zod";
import { Multimap } from "../../packages/base/core/index.ts";
import { Alarm, type Cancel, Emitter } from "../../packages/base/system/index.ts";
import type { Foundation } from "../base/index.ts";
import { Table } from "../store/index.ts";

const apiKey = z.object({
  id: z.string(),
  hash: z.string(),
  thread: z.string().nullable(),
  readOnly: z.boolean(),
  /** Whether it reaches what is another thread's. */
  wide: z.boolean(),
  createdAt: z.number(),
  expiresAt: z.number().nullable(),
});
export type ApiKey = z.infer<typeof apiKey>;

/** The keys of the HTTP API. A key is 256 random bits, so a plain hash of it is safe to keep. */
export class Keys {
  readonly changed = new Emitter<"created" | "revoked">();
  private readonly byHash: Table<ApiKey>;
  private readonly users = new Multimap<string, () => void>();
  private readonly alarm: Alarm;

  constructor(private readonly base: Foundation) {
    this.byHash = new Table(base.store, "api_keys", apiKey, ["hash"]);
    this.alarm = new Alarm(base.clock, () => this.expire());
  }

  start(): void {
    if (this.byHash.size > 0) this.alarm.within(0);
  }

  list(): ApiKey[] {
    return this.byHash
      .values()
      .filter((key) => this.leftMs(key) > 0)
      .sort((a, b) => a.createdAt - b.createdAt);
  }

  find(secret: string): ApiKey | undefined {
    const key = this.byHash.get(hash("sha256", secret));
    return key && this.isLive(key) ? key : undefined;
  }

  isLive(key: ApiKey): boolean {
    return this.byHash.get(key.hash) !== undefined && this.leftMs(key) > 0;
  }

  create(
    rights: Pick<ApiKey, "thread" | "readOnly" | "wide">,
    lastsMs: number | null,
  ): ApiKey & { secret: string } {
    const id = randomBytes(6).toString("hex");
    const secret = `bus_${id}_${randomBytes(32).toString("base64url")}`;
    const createdAt = this.base.clock.wall();
    const expiresAt = lastsMs === null ? null : createdAt + lastsMs;
    const key = { id, hash: hash("sha256", secret), ...rights, createdAt, expiresAt };
    this.byHash.set(key);
    this.alarm.within(this.leftMs(key));
    this.changed.emit("created");
    return { ...key, secret };
  }

  revoke(key: ApiKey): void {
    this.byHash.delete(key.hash);
    this.changed.emit("revoked");
    for (const end of this.users.get(key.id)) end();
  }

  /** For a call or a stream that stays open: `end` runs once `key` is revoked or expires, or the server stops. */
  whenEnded(key: ApiKey, end: () => void): Cancel {
    if (this.byHash.get(key.hash)) this.users.add(key.id, end);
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

import type { StreamAPI } from "@nats-io/jetstream";
import { JetStreamApiCodes, JetStreamApiError } from "@nats-io/jetstream";
import type { KV } from "@nats-io/kv";
import { BATCH_BYTES, type SegmentStore } from "../journal/index.ts";

/**
 * Segments in a bucket of their own, so that a history can never fill the journal's. It is
 * made when it is first needed. A segment is the keys `NAME.0`, `NAME.1` and so on, of which only
 * the last is not full.
 */
export class SegmentBucket implements SegmentStore {
  private keys: KV | undefined;

  constructor(
    private readonly bucket: string,
    private readonly open: () => Promise<KV>,
    private readonly streams: StreamAPI,
  ) {}

  async write(name: string, bytes: Uint8Array): Promise<void> {
    this.keys ??= await this.open();
    for (let part = 0; part * BATCH_BYTES <= bytes.length; part++) {
      const start = part * BATCH_BYTES;
      await this.keys.put(`${name}.${part}`, bytes.subarray(start, start + BATCH_BYTES));
    }
  }

  async read(name: string): Promise<Uint8Array | null> {
    this.keys ??= await this.open();
    for (const parts: Uint8Array[] = []; ; ) {
      const entry = await this.keys.get(`${name}.${parts.length}`);
      if (!entry) return null;
      parts.push(entry.value);
      if (entry.value.length < BATCH_BYTES) return Buffer.concat(parts);
    }
  }

  async list(): Promise<string[]> {
    try {
      const filter = { subjects_filter: `$KV.${this.bucket}.*.0` };
      const { state } = await this.streams.info(`KV_${this.bucket}`, filter);
      return Object.keys(state.subjects ?? {}).flatMap((subject) => subject.split(".")[2] ?? []);
    } catch (error) {
      if (error instanceof JetStreamApiError && error.code === JetStreamApiCodes.StreamNotFound) {
        return [];
      }
      throw error;
    }
  }

  async remove(name: string): Promise<void> {
    await this.streams.purge(`KV_${this.bucket}`, { filter: `$KV.${this.bucket}.${name}.*` });
  }
}

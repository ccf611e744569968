import { hash } from "node:crypto";
import type { StoredMsg, StreamAPI } from "@nats-io/jetstream";
import type { ObjectStore } from "@nats-io/obj";
import * as z from "zod";
import { HOUR } from "../../packages/base/core/index.ts";
import { parseJson } from "../../packages/base/protocol/index.ts";
import { ignore } from "../../packages/base/system/index.ts";
import { type StoredSnapshot, UnreadableStore } from "../journal/index.ts";

/** The one before the newest stays, for a relay that is reading it. */
const KEPT = 2;
const ABANDONED_AFTER_MS = HOUR;

const objectInfo = z.object({
  name: z.string(),
  nuid: z.string(),
  digest: z.string(),
  deleted: z.boolean(),
});

interface Listed {
  batch: number;
  digest: string;
  infoSubject: string;
  chunkSubject: string;
  savedAt: number;
}

/**
 * Snapshots in an object store. The library would read them through a consumer, which a cluster
 * may place on a node that is down, and whose list ends early if that node stops. So they are read
 * from the stream message by message: only the leader answers those reads, each within a timeout.
 */
export class SnapshotStore {
  private readonly stream: string;

  constructor(
    private readonly bucket: string,
    private readonly objects: ObjectStore,
    private readonly streams: StreamAPI,
  ) {
    this.stream = `OBJ_${bucket}`;
  }

  async newest(): Promise<StoredSnapshot | null> {
    // A snapshot may be dropped while it is read. It is damaged only if it is listed once more.
    for (let failed: string | undefined; ; ) {
      const [newest] = await this.list();
      if (!newest) return null;
      const { batch, digest, chunkSubject } = newest;
      const bytes = Buffer.concat((await this.read(chunkSubject)).map(({ data }) => data));
      if (digest.startsWith(`SHA-256=${hash("sha256", bytes, "base64url")}`)) {
        return { batch, bytes };
      }
      if (failed === chunkSubject) {
        throw new UnreadableStore(
          `snapshot ${batch} is damaged. Start a new store with: bus relay restore`,
        );
      }
      failed = chunkSubject;
    }
  }

  async save(batch: number, chunks: AsyncIterable<Uint8Array>): Promise<void> {
    // Two relays may save one batch, and a snapshot is never overwritten.
    const name = `${batch}-${crypto.randomUUID()}`;
    await this.objects.put({ name }, ReadableStream.from(chunks));
    // What is not dropped now is dropped after the next.
    await this.prune().catch(ignore);
  }

  /** Drops old snapshots, and the chunks of any whose writer died. */
  private async prune(): Promise<void> {
    const { streams, stream } = this;
    const listed = await this.list();
    for (const { infoSubject, chunkSubject } of listed.slice(KEPT)) {
      for (const filter of [infoSubject, chunkSubject]) await streams.purge(stream, { filter });
    }
    const abandonedBy = Math.max(...listed.map(({ savedAt }) => savedAt)) - ABANDONED_AFTER_MS;
    const { state } = await streams.info(stream, { subjects_filter: this.chunksOf(">") });
    for (const filter of Object.keys(state.subjects ?? {})) {
      if (listed.some(({ chunkSubject }) => chunkSubject === filter)) continue;
      const last = await streams.getMessage(stream, { last_by_subj: filter });
      if (last && last.time.getTime() < abandonedBy) await streams.purge(stream, { filter });
    }
  }

  /** Newest first. */
  private async list(): Promise<Listed[]> {
    const messages = await this.read(`$O.${this.bucket}.M.>`);
    const listed = messages.flatMap((message): Listed[] => {
      const { name, nuid, digest, deleted } = parseJson(objectInfo, message.string(), "a snapshot");
      const subjects = { infoSubject: message.subject, chunkSubject: this.chunksOf(nuid) };
      const savedAt = message.time.getTime();
      return deleted ? [] : [{ batch: Number.parseInt(name, 10), digest, savedAt, ...subjects }];
    });
    return listed.reverse().sort((a, b) => b.batch - a.batch);
  }

  private async read(subject: string): Promise<StoredMsg[]> {
    const messages: StoredMsg[] = [];
    for (;;) {
      const next = { seq: (messages.at(-1)?.seq ?? 0) + 1, next_by_subj: subject };
      const message = await this.streams.getMessage(this.stream, next);
      if (!message) return messages;
      messages.push(message);
    }
  }

  private chunksOf(object: string): string {
    return `$O.${this.bucket}.C.${object}`;
  }
}

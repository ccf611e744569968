import { JetStreamApiError, type JetStreamManager } from "@nats-io/jetstream";
import { BusError } from "../../packages/base/core/errors.ts";

const MEBIBYTE = 1024 * 1024;
/** The journal and the snapshots of two stores fit, as a restore needs. */
const SHARE_OF_ACCOUNT = 1 / 5;
const SIZE_REQUIRED = 10113;
const NO_ROOM = 10047;

const isRefusal = (error: unknown, code: number): boolean =>
  error instanceof JetStreamApiError && error.code === code;

/**
 * Runs `create`, which makes a stream if it is missing. Where the account demands a size, that is
 * `mostBytes`, or as much of it as the account and the disks can spare.
 */
export async function createSized<T>(
  manager: JetStreamManager,
  { replicas, mostBytes }: { replicas: number; mostBytes: number },
  create: (size: { max_bytes?: number }) => Promise<T>,
): Promise<T> {
  try {
    return await create({});
  } catch (error) {
    if (!isRefusal(error, SIZE_REQUIRED)) throw error;
  }
  const first = Math.min(mostBytes, await allowance(manager, replicas));
  for (let bytes = first; bytes >= MEBIBYTE; bytes /= 2) {
    try {
      return await create({ max_bytes: Math.floor(bytes) });
    } catch (error) {
      if (!isRefusal(error, NO_ROOM)) throw error;
    }
  }
  throw new BusError(
    "invalid",
    "this NATS account demands a size for each stream, and has no room for one more. Raise its limits, or delete the streams of the relay's old stores",
  );
}

async function allowance(manager: JetStreamManager, replicas: number): Promise<number> {
  const account = await manager.getAccountInfo();
  const tier = account.tiers?.[`R${replicas}`];
  const { max_storage, storage_max_stream_bytes } = (tier ?? account).limits;
  // An account without tiers is charged for each replica.
  const share = (max_storage * SHARE_OF_ACCOUNT) / (tier ? 1 : replicas);
  return Math.min(...[share, storage_max_stream_bytes].filter((limit) => limit > 0));
}

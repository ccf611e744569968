import { LIMITS, pastLimit } from "../../../packages/base/core/index.ts";
import type { Packet } from "../../../packages/base/protocol/index.ts";
import type { Connection } from "../../link/index.ts";

/** A call that is not answered by then has failed, and a home that gets one later ignores it. */
export const ANSWER_WITHIN_MS = 6_500;

/** Leaves room in a frame for what surrounds the packet. */
const PACKET_BYTES = LIMITS.frameBytes - 1_024;

export function encode(packet: Packet): string {
  const body = JSON.stringify(packet);
  if (Buffer.byteLength(JSON.stringify(body)) <= PACKET_BYTES) return body;
  throw pastLimit(`this ${packet.type}, between two servers,`, LIMITS.frameBytes, "bytes (1 MiB)");
}

/** Resolves once the relay has passed it on. False if `to` is not connected, and so never gets it. */
export async function send(
  connection: Connection,
  to: string,
  thread: string | null,
  body: string,
): Promise<boolean> {
  return (await connection.request({ op: "forward", to, thread, body })).online;
}

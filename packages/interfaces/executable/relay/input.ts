import { resolve } from "node:path";
import {
  type AdminOp,
  type AdminRequest,
  type AdminResult,
  askRelay,
  DataDir,
} from "../../../../relay/index.ts";
import { BusError } from "../../../base/core/index.ts";
import { defaultRelayData } from "../../../base/system/index.ts";

export function dataPath(data: string | undefined): string {
  return data === undefined ? defaultRelayData() : resolve(data);
}

export function existingDataDir(data: string | undefined): DataDir {
  const path = dataPath(data);
  if (DataDir.exists(path)) return new DataDir(path);
  throw new BusError("invalid", `${path} is not a relay's directory. Name it with --data`);
}

export async function askRunning<Op extends AdminOp>(
  { path }: DataDir,
  request: AdminRequest & { op: Op },
): Promise<AdminResult<Op>> {
  const answer = await askRelay<Op>(path, request);
  if (answer !== undefined) return answer;
  throw new BusError("unavailable", `no relay is running on ${path}. Start it: bus relay start`);
}

import { resolve } from "node:path";
import { DataDir } from "../../../../relay/index.ts";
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

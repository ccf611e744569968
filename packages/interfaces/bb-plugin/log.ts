import { printableJson } from "../../base/core/text.ts";
import type { Log } from "../../base/system/log.ts";
import type { BbApi } from "./api.ts";

export function logTo(bb: BbApi): Log {
  const at =
    (level: keyof Log): Log["info"] =>
    (facts, message) => {
      try {
        bb.log[level](`${message} ${printableJson(facts)}`);
      } catch {
        // Work that outlives a reload finds `bb` stale, and has nowhere left to report.
      }
    };
  return { info: at("info"), warn: at("warn"), error: at("error") };
}

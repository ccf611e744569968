import { pino } from "pino";
import { ignore, type Log } from "../../base/system/index.ts";

/** Lines of JSON on stderr. A log that cannot be written, as on a full disk, stops nothing. */
export function jsonLog(name: string): Log {
  process.stderr.on("error", ignore);
  const formatters = { level: (level: string): { level: string } => ({ level }) };
  return pino(
    { name, base: { pid: process.pid }, formatters, timestamp: pino.stdTimeFunctions.isoTime },
    process.stderr,
  );
}

import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { freePort } from "../../support/ports.ts";
import type { Bench } from "../frame/bench.ts";

const PROXY = fileURLToPath(new URL("delay-proxy.ts", import.meta.url));

export interface Distance {
  roundTripMs?: number;
}

/** A port at which the loopback server on `port` is that far away. */
export async function atDistance(bench: Bench, port: number, { roundTripMs }: Distance) {
  if (!roundTripMs) return port;
  const near = await freePort();
  const env = { PORT: `${near}`, TARGET: `${port}`, ROUND_TRIP_MS: `${roundTripMs}` };
  const argv = [process.execPath, "--import", import.meta.resolve("tsx"), PROXY];
  const { child } = bench.spawn(argv, { env: { PATH: process.env.PATH, ...env } });
  await once(child.stdout, "data");
  return near;
}

import { randomBytes } from "node:crypto";
import { chmodSync, mkdirSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { writeDurably } from "../../packages/base/system/index.ts";
import { findNatsServer } from "./find.ts";
import { launchNats, type NatsProcess } from "./launch.ts";
import { endSurvivors } from "./survivors.ts";

const CONFIG_FILE = "nats.conf";

export interface EmbeddedNats extends NatsProcess {
  token: string;
}

/** Runs a private nats-server on `<dataDir>/nats`. The caller holds the lock on `dataDir`. */
export async function startEmbeddedNats(options: {
  dataDir: string;
  progress: (line: string) => void;
}): Promise<EmbeddedNats> {
  const program = await findNatsServer(options.progress);
  const directory = resolve(options.dataDir, "nats");
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  chmodSync(directory, 0o700);

  // The name follows the directory through links and renames, and a copy gets another.
  const { dev, ino } = statSync(directory, { bigint: true });
  const args = ["--config", CONFIG_FILE, "--name", `bus-${dev}-${ino}`];
  await endSurvivors(args);

  const token = randomBytes(32).toString("hex");
  writeDurably(join(directory, CONFIG_FILE), configuration(token));
  // Its one client makes one write at a time, so more threads would only wake each other.
  const env = { GOMAXPROCS: "1", ...process.env };
  return { ...(await launchNats([program, ...args], directory, env)), token };
}

/** The store is the working directory, so no path has to be quoted in NATS's syntax. */
function configuration(token: string): string {
  return `host: 127.0.0.1
port: -1
authorization { token: "${token}" }
jetstream { store_dir: ".", sync_interval: always }
`;
}

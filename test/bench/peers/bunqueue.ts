import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { z } from "zod";
import { freePort } from "../../support/ports.ts";
import type { Bench } from "../frame/bench.ts";
import type { Side } from "../frame/suite.ts";
import { type Disk, onDisk } from "../measure/slow-sync.ts";
import { installNpmPeers, NPM_PEERS } from "./install.ts";

const Reply = z.union([z.object({ value: z.number() }), z.object({ error: z.string() })]);

/**
 * bunqueue in its durable mode, which commits each job to SQLite before it answers. Its
 * `synchronous=NORMAL` is fixed and does not sync that commit, so it promises less than the rest.
 */
export async function startBunqueue(
  bench: Bench,
  disk: Disk = {},
): Promise<{ adds: Side; drains: Side }> {
  const modules = join(await installNpmPeers(), "node_modules");
  const architecture = process.arch === "arm64" ? "aarch64" : process.arch;
  const bun = join(modules, "@oven", `bun-${process.platform}-${architecture}`, "bin", "bun");
  const dist = join(modules, "bunqueue", "dist");
  const [tcpPort, httpPort] = [String(await freePort()), String(await freePort())];
  const cwd = bench.directory();
  const env = { PATH: process.env.PATH, HOME: cwd, DO_NOT_TRACK: "1" };
  const server = bench.spawn(onDisk(disk, [bun, join(dist, "cli", "index.js"), "start"]), {
    cwd,
    env: {
      ...env,
      HOST: "127.0.0.1",
      TCP_PORT: tcpPort,
      HTTP_PORT: httpPort,
      BUNQUEUE_DATA_PATH: join(cwd, "queue.db"),
      // The default allows a client 10,000 requests a minute.
      RATE_LIMIT_MAX_REQUESTS: "1000000000",
    },
  });
  await server.ready(async () => (await fetch(`http://127.0.0.1:${httpPort}/health`)).json());

  const script = fileURLToPath(new URL("bunqueue-client.ts", import.meta.url));
  const library = join(dist, "client", "index.js");
  const argv = [bun, "--no-install", script, library, tcpPort, String(bench.inputs.seed)];
  const { child } = bench.spawn(argv, { cwd, env });
  const replies = createInterface(child.stdout)[Symbol.asyncIterator]();
  const side = (workload: "adds" | "drains"): Side => ({
    name: `bunqueue ${NPM_PEERS.bunqueue} durable (synchronous=NORMAL: no sync before it answers)`,
    async measure(ms) {
      child.stdin.write(`${workload} ${ms}\n`);
      const line = await replies.next();
      if (line.done) throw new Error("its client ended");
      const reply = Reply.parse(JSON.parse(line.value));
      if ("error" in reply) throw new Error(reply.error);
      return reply;
    },
  });
  return { adds: side("adds"), drains: side("drains") };
}

import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createConnection } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { Kvm } from "@nats-io/kv";
import { AuthorizationError, connect } from "@nats-io/transport-node";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { eventually, monitor, type NatsCluster, startNatsCluster } from "./support/nats.ts";

let cluster: NatsCluster;
beforeAll(async () => {
  cluster = await startNatsCluster();
});
afterAll(() => cluster?.stop());

test("every node refuses a client without the secret", async () => {
  for (const servers of cluster.urls) {
    for (const token of [undefined, "wrong"]) {
      const refusal = () =>
        connect({ servers, token }).then(
          (open) => open.close(),
          (error) => error,
        );
      await expect.poll(refusal).toBeInstanceOf(AuthorizationError);
    }
  }
});

test("every node syncs each write", async () => {
  for (const node of cluster.nodes) {
    expect(await monitor(node, "/jsz")).toMatchObject({ config: { sync_always: true } });
  }
});

test("every node refuses a peer without the password", async () => {
  for (const node of cluster.nodes) {
    const varz = await monitor(node, "/varz");
    const greet = () => {
      const socket = createConnection(varz.cluster.cluster_port, "127.0.0.1");
      socket.write('CONNECT {"name":"new-node","cluster":"bus"}\r\n');
      return text(socket);
    };
    await expect.poll(greet).toContain("Authorization Violation");
  }
});

test("a replicated bucket outlives its leader, which then rejoins", async () => {
  const open = async (servers) => {
    const connection = await connect({ servers, token: cluster.token, reconnect: false });
    onTestFinished(() => connection.close());
    return new Kvm(connection);
  };
  const buckets = await open(cluster.urls);
  const bucket = await eventually(() => buckets.create("b", { replicas: 3, allow_direct: false }));
  const revision = await bucket.create("key", "first");

  const leader = await cluster.leaderOf("KV_b");
  await leader.kill("SIGKILL");
  const successor = await cluster.leaderOf("KV_b");
  expect(successor).not.toBe(leader);
  const after = await (await open(successor.url)).open("b", { allow_direct: false });
  await expect.poll(async () => (await after.get("key"))?.string()).toBe("first");
  await after.update("key", "second", revision);
  await expect(after.update("key", "stale", revision)).rejects.toThrow(/wrong last sequence/);

  await leader.restart();
  await expect
    .poll(async () => (await after.status()).streamInfo.cluster?.replicas)
    .toMatchObject([{ current: true }, { current: true }]);
});

test("secrets are made once, and a node does not start on an empty one", () => {
  const directory = mkdtempSync(join(tmpdir(), "bus-secrets-"));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const env = { PATH: process.env.PATH, NATS_SECRETS: directory, NATS_SERVER: "false" };
  const makeSecrets = () => {
    execFileSync("sh", ["deploy/nats/make-secrets.sh"], { env });
    return ["client-token", "route-password"].map((name) =>
      readFileSync(join(directory, name), "utf8"),
    );
  };
  const secrets = makeSecrets();
  expect(secrets.join("")).toMatch(/^[0-9a-f]{128}$/);
  expect(new Set([...secrets, cluster.token]).size).toBe(3);
  expect(makeSecrets()).toEqual(secrets);

  writeFileSync(join(directory, "client-token"), "");
  const node = spawnSync("sh", ["deploy/nats/start-node.sh"], { env, encoding: "utf8" });
  expect(node.stderr).toContain("client-token is empty");
});

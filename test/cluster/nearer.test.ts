import { expect, onTestFinished, test, vi } from "vitest";
import { connectNats } from "../../relay/nats/backend.ts";
import { startNatsCluster } from "../support/nats.ts";

test("a relay on any other node finds the one that leads its journal", async () => {
  const cluster = await startNatsCluster();
  onTestFinished(cluster.stop);
  const { urls, token, nodes } = cluster;
  const nearerTo = async (url: string) => {
    const servers = [url, ...urls.filter((other) => other !== url)];
    const backend = await connectNats({ servers, token, noRandomize: true }, 3);
    onTestFinished(() => backend.close());
    const nearer = await backend.connectNearer(await backend.openStore([]));
    await nearer?.close();
    return nearer?.server.server_name;
  };
  // An election may come in between.
  const compare = async () => {
    const found = [];
    for (const url of urls) found.push(await nearerTo(url));
    const leader = await cluster.journalLeader();
    expect(found).toEqual(nodes.map((node) => (node === leader ? undefined : leader.name)));
  };
  await vi.waitFor(compare, { timeout: 120_000 });
});

import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { expect, test } from "vitest";
import { worldForTest } from "../support/lifetime.ts";
import { succeed } from "../support/world.ts";
import { launchChromium } from "./support.ts";

test("a page opens /ws with its key as a subprotocol, once its host is allowed", async () => {
  const world = worldForTest();
  const machine = world.machine();
  await succeed(machine.bus("config", "set", "listen", "0"));
  const { http } = (await machine.bus("status", "--json")).json;
  const url = `${http.url.replace("http:", "ws:")}/ws?type=bus.claim`;
  const key = (await succeed(machine.bus("key", "create", "--read-only"))).stdout.trim();

  const site = createServer((_, response) => response.end()).listen(0, "127.0.0.1");
  world.onClose(() => site.close());
  await once(site, "listening");
  const browser = await launchChromium();
  world.onClose(() => browser.close());
  const page = await browser.newPage();
  await page.goto(`http://127.0.0.1:${(site.address() as AddressInfo).port}`);

  /** Returns what the socket has met so far. */
  async function open(offered: string) {
    const met = await page.evaluateHandle(
      ([url, key]) => {
        const met: unknown[] = [];
        const ws = new WebSocket(url, ["bus", key]);
        ws.onopen = () => met.push({ protocol: ws.protocol });
        ws.onmessage = ({ data }) => met.push(JSON.parse(data));
        ws.onclose = ({ code }) => met.push({ closed: code });
        return met;
      },
      [url, offered],
    );
    return () => met.jsonValue();
  }

  const refused = [{ closed: 1006 }];
  await expect.poll(await open(key)).toEqual(refused);
  await succeed(machine.bus("config", "set", "allowedHosts", "127.0.0.1"));
  await expect.poll(await open(`${key}x`)).toEqual(refused);

  const met = await open(key);
  await expect.poll(met).toHaveLength(2);
  await succeed(machine.as("t")("claim", "lock:x", "--reason", "r"));
  await expect.poll(met).toHaveLength(3);
  await succeed(machine.bus("key", "revoke", key.split("_")[1]));
  await expect
    .poll(met)
    .toMatchObject([
      { protocol: "bus" },
      { snapshot: { claims: [] } },
      { envelope: { type: "bus.claim.acquired" } },
      { closed: 1001 },
    ]);
});

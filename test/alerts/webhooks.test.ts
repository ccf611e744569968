import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { connect } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { Webhook } from "standardwebhooks";
import { expect, test } from "vitest";
import { ignore } from "../../packages/base/system/deferred.ts";
import { clientOf, httpOf } from "../api/support.ts";
import { makeCertificates } from "../support/certificates.ts";
import { worldForFile } from "../support/lifetime.ts";
import { Receiver } from "../support/receiver.ts";
import { type Machine, succeed } from "../support/world.ts";

const world = worldForFile();
const makeSecret = () => `whsec_${randomBytes(32).toString("base64")}`;

async function startReceiver(server?) {
  const receiver = await new Receiver(server).start();
  world.onClose(() => receiver.close());
  return receiver;
}

/** The project AG, with one task that has failed for good. */
async function failTask(machine: Machine, reason: string) {
  const worker = await clientOf(machine, "worker");
  await worker.call("task.project.add", { project: "AG" });
  await worker.call("task.add", { project: "AG", title: "backfill" });
  await worker.call("task.next", { project: "AG" });
  await worker.call("task.fail", { key: "AG-1", reason, final: true });
}

test.concurrent("the official library verifies an alert, which outlives a crash and shows no secret", async () => {
  const [machine, receiver, secret] = [world.machine(), await startReceiver(), makeSecret()];
  // As an editor on Windows may save them.
  const urlFile = world.file("hook.url", `\ufeff"${receiver.url}"\r\n`);
  const secretFile = world.file("hook.secret", `\ufeff${secret}\r\n`);
  const shown = [
    await succeed(
      machine.bus("webhook", "add", "--url-file", urlFile, "--secret-file", secretFile),
    ),
  ];
  receiver.answer = () => undefined;
  await failTask(machine, "für <!channel>");
  const first = await receiver.request(1);
  await machine.crash();

  receiver.answer = 500;
  shown.push(await machine.bus("webhook", "test", "alerts"));
  expect(shown[1]).toMatchObject({ code: 69, stderr: expect.stringContaining("HTTP 500") });
  receiver.answer = 200;
  const failedTries = receiver.received.length;
  shown.push(await succeed(machine.bus("webhook", "test", "alerts")));
  await receiver.request(failedTries + 2);
  const taken = receiver.received.slice(failedTries).map(({ alert }) => alert.type);
  expect(taken.sort()).toEqual(["bus.alert", "bus.test"]);

  for (const { body, headers, alert } of receiver.received) {
    expect(new Webhook(secret).verify(body, headers)).toEqual(alert);
    expect(() => new Webhook(makeSecret()).verify(body, headers)).toThrow("No matching signature");
    if (alert.type === "bus.alert") expect(headers["webhook-id"]).toBe(first.headers["webhook-id"]);
  }
  const [item] = (await machine.bus("attention", "--json")).json.items;
  expect(first.alert.data.entries.map(({ envelope }) => envelope.payload)).toEqual([item]);
  expect(first.alert.text.split("\n")).toEqual([
    "bus: 1 item needs a person",
    `• ${item.summary}`,
    expect.stringContaining("für &lt;!channel&gt;"),
    `    run: ${item.command}`,
  ]);

  const reads = ["webhook list", "status", "events", "snapshot", "metrics", "stream groups"];
  shown.push(
    ...(await Promise.all(reads.map((read) => machine.bus(...read.split(" "), "--json")))),
  );
  const log = readFileSync(join(machine.home, "server.log"), "utf8");
  expect(log).toContain("an alert was not delivered");
  for (const hidden of [Receiver.SECRET_PATH, `127.0.0.1:${receiver.port}`, secret.slice(6)]) {
    expect(JSON.stringify(shown) + log).not.toContain(hidden);
  }
});

test.concurrent("one webhook hears of the whole fleet", async () => {
  const [relay, receiver] = await Promise.all([world.relay(), startReceiver()]);
  const [desk, box] = await Promise.all(
    ["desk", "box"].map((m) => world.machine(m).connect(relay)),
  );
  await succeed(desk.bus("webhook", "add", receiver.url));
  await failTask(box, "stays on box");
  const { alert, body } = await receiver.request(1);
  expect(alert.text).toMatch(/^bus on desk: 1 item needs a person\n.*\n {4}on box, run: bus /s);
  expect(body).not.toContain("stays on box");
});

test.concurrent("no key and no agent can add, try or remove a webhook", async () => {
  const [machine, { url }] = [world.machine(), await startReceiver()];
  const http = await httpOf(machine);
  const key = await http.key({ thread: "ci", wide: true });
  await http.admin.call("webhook.add", { url });
  const asKey = { BUS_URL: http.url, BUS_API_KEY: key };
  const asAgent = { ...machine.env, CLAUDE_CODE_SESSION_ID: crypto.randomUUID() };
  for (const words of [`add ${url}2`, "test alerts", "remove alerts"]) {
    for (const env of [asKey, asAgent]) {
      const { json } = await world.run(["webhook", ...words.split(" "), "--json"], env);
      expect(json.error.code).toBe("forbidden");
    }
  }
  expect(await http.admin.call("webhook.list")).toMatchObject([
    { name: "alerts", delivered: null },
  ]);
});

test.concurrent("bad input is refused, and not repeated", async () => {
  const [admin, { url }] = [await clientOf(world.machine()), await startReceiver()];
  const refusals = [
    [{}, "either a URL or --url-file"],
    [{ url: url.replace("http", "ftp") }, "not a URL"],
    [{ url: `${url}\n${url}` }, "more than one URL"],
    [{ url: "http://relay.invalid/hush-hush" }, "--allow-plaintext"],
    [{ url_file: url }, "name of a readable file"],
    [{ url, secret_file: "whsec_hush-hush" }, "name of a readable file"],
    [{ url, secret_file: world.file("short.secret", "whsec_hush") }, "24 to 64 bytes"],
    [{ url, name: url }, "a webhook's name"],
    [{ url, types: [url] }, "types of event"],
  ] as const;
  for (const [input, why] of refusals) {
    const { message } = await admin.call("webhook.add", input).catch((error) => error);
    expect(message).toContain(why);
    expect(message).not.toContain("hush");
  }
  expect(await admin.call("webhook.list")).toEqual([]);
  for (let n = 0; n < 20; n++) await admin.call("webhook.add", { url: `${url}${n}` });
  await expect(admin.call("webhook.add", { url: `${url}0` })).rejects.toThrow("has that URL");
  await expect(admin.call("webhook.add", { url })).rejects.toThrow("limit of 20 webhooks");
});

test.concurrent("a URL or a secret in the wrong place of a command is not repeated", async () => {
  const [machine, { url }] = [world.machine(), await startReceiver()];
  const secret = `whsec_hush${"A".repeat(28)}`;
  const commands = [
    `webhook add alerts ${url}`,
    `webhook add ${url} ${secret}`,
    `webhook add ${url} ${secret.slice(6)}`,
    `webhook add --max-tries ${url}`,
    `webhook add --url${url}`,
    "webhook add alerts relay.invalid/hush",
    "webhook http://localhost/hush",
    `webhook list ${url} --json`,
    `webhook test ${url}`,
    `webhook remove alerts ${url}`,
    url,
  ];
  for (const command of commands) {
    const { code, stdout, stderr } = await machine.bus(...command.split(" "));
    expect([command, code, stdout + stderr]).toEqual([
      command,
      1,
      expect.not.stringMatching(/hush|127/),
    ]);
  }
});

test.concurrent("a webhook keeps the proxy and the authorities that it was added with", async () => {
  const { ca, cert, key } = makeCertificates(world.dir, "receiver");
  const receiver = await startReceiver(
    createTlsServer({ cert: readFileSync(cert), key: readFileSync(key) }),
  );
  // Only this proxy knows the way to relay.invalid.
  const proxy = createServer().on("connect", (_request, client) => {
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    pipeline(client, connect(receiver.port, "127.0.0.1"), client, ignore);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  world.onClose(() => proxy.close());
  const machine = world.machine();
  await succeed(machine.bus("webhook", "add", receiver.url.replace("http", "https")));
  expect((await machine.bus("webhook", "test", "alerts")).stderr).toContain("UNABLE_TO_VERIFY");

  const https_proxy = `127.0.0.1:${proxy.address().port}`;
  const env = { ...machine.env, https_proxy, NODE_EXTRA_CA_CERTS: ca };
  await succeed(
    world.run(["webhook", "add", "https://a:b@relay.invalid/in", "--name", "far"], env),
  );
  await succeed(machine.bus("webhook", "test", "far"));
  expect(receiver.received).toMatchObject([
    { path: "/in", headers: { authorization: `Basic ${btoa("a:b")}` } },
  ]);
});

test.concurrent("a restore brings back no webhook that was removed, and the others go on", async () => {
  const [machine, receiver] = [world.machine(), await startReceiver()];
  const admin = await clientOf(machine);
  await admin.call("webhook.add", { url: `${receiver.url}/leaked`, name: "leaked" });
  await admin.call("webhook.add", { url: receiver.url, types: ["bus.server.restored"] });
  await succeed(machine.bus("server", "backup", "hooks.backup"));
  await admin.call("webhook.remove", { name: "leaked" });
  await succeed(machine.bus("server", "restore", "hooks.backup"));
  expect((await machine.bus("webhook", "list", "--json")).json).toMatchObject([{ name: "alerts" }]);
  expect((await receiver.request(1)).alert.data).toMatchObject({ entries: [{}], missed: 0 });
});

test.concurrent("Prometheus reads what needs a person, and for how long it has", async () => {
  const machine = world.machine();
  const http = await httpOf(machine);
  const headers = { authorization: `Bearer ${await http.key({ read_only: true })}` };
  const scrape = async () => {
    const response = await fetch(`${http.url}/metrics`, { headers });
    expect(response.headers.get("content-type")).toContain("text/plain; version=0.0.4");
    const samples = (await response.text()).matchAll(/^(bus_\S+) (\S+)$/gm);
    return Object.fromEntries([...samples].map(([, name, value]) => [name, Number(value)]));
  };
  expect((await fetch(`${http.url}/metrics`)).status).toBe(401);
  const failed = 'bus_attention_items{kind="task_failed"}';
  expect(await scrape()).toMatchObject({ [failed]: 0, bus_attention_oldest_seconds: 0 });

  await failTask(machine, "no password");
  await http.admin.as("a").call("claim", { resource: "branch:main", reason: "deploy" });
  const since = Date.parse((await http.admin.call("attention")).oldest);
  const [before, samples, after] = [Date.now(), await scrape(), Date.now()];
  expect(samples).toMatchObject({ [failed]: 1, 'bus_claims{scope="local"}': 1, bus_threads: 2 });
  expect(samples.bus_attention_oldest_seconds).toBeGreaterThanOrEqual((before - since) / 1000);
  expect(samples.bus_attention_oldest_seconds).toBeLessThanOrEqual((after - since) / 1000);
  expect((await machine.bus("metrics")).stdout).toContain(`\n${failed} 1\n`);
});

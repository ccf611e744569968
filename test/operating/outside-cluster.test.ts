import { nkeys } from "@nats-io/transport-node";
import { expect, test } from "vitest";
import { makeCertificates } from "../support/certificates.ts";
import { worldForFile } from "../support/lifetime.ts";
import { type RelayProcess, succeed } from "../support/world.ts";
import { outsideNats } from "./outside-nats.ts";
import { get } from "./support.ts";

const world = worldForFile();
const ours = makeCertificates(world.dir, "ours");
const theirs = makeCertificates(world.dir, "theirs");

/** The relay writes to the cluster, and `relay backup` reads it with the same credentials. */
async function expectWorking(relay: RelayProcess, secret: string) {
  await expect.poll(async () => (await get(relay, "/health")).status).toBe(200);
  await succeed(relay.admin("backup", `${relay.port}.backup`));
  await relay.stop();
  expect(relay.log).not.toContain(secret);
}

/** A relay that cannot reach NATS keeps trying, and logs why. */
async function expectLogged(flags: string[], cause: RegExp) {
  const relay = await world.unstartedRelay(...flags);
  const started = expect(relay.start()).rejects.toThrow();
  await expect.poll(() => relay.log).toMatch(cause);
  expect((await get(relay, "/health")).status).toBe(503);
  await relay.stop();
  await started;
}

test("a user and password, over TLS with a client certificate", async () => {
  const { url } = await outsideNats(
    world,
    `authorization { user: bus, password: "hush-password" }
     tls { cert_file: "${ours.cert}", key_file: "${ours.key}", ca_file: "${ours.ca}", verify: true }`,
  );
  const flags = (ca: string, password: string) => [
    ...["--nats", url, "--nats-ca-file", ca, "--nats-cert", ours.cert, "--nats-key", ours.key],
    ...["--nats-user", "bus", "--nats-password-file", world.file("password", password)],
  ];
  await expectWorking(await world.relay(...flags(ours.ca, "\uFEFFhush-password\r\n")), "hush");
  await expect(world.relay(...flags(ours.ca, "wrong"))).rejects.toThrow("refused the relay's cred");
  await expectLogged(flags(theirs.ca, "hush-password"), /unable to verify|self-signed/);
});

test("tls:// never falls back to plaintext", async () => {
  const { url } = await outsideNats(world);
  await expectLogged(["--nats", url.replace("nats:", "tls:")], /does not support 'tls'/);
});

test("a creds file, for a cluster with accounts", async () => {
  type Key = ReturnType<typeof nkeys.createUser>;
  const jwt = (signer: Key, subject: Key, nats: object) => {
    const claims = { iss: signer.getPublicKey(), sub: subject.getPublicKey(), iat: 1, name: "n" };
    const text = [
      { typ: "JWT", alg: "ed25519-nkey" },
      { ...claims, nats: { ...nats, version: 2 } },
    ]
      .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
      .join(".");
    return `${text}.${Buffer.from(signer.sign(Buffer.from(text))).toString("base64url")}`;
  };
  const [operator, user] = [nkeys.createOperator(), nkeys.createUser()];
  const [system, account] = [nkeys.createAccount(), nkeys.createAccount()];
  const unlimited = { subs: -1, data: -1, payload: -1 };
  const limits = { ...unlimited, conn: -1, disk_storage: -1, streams: -1, consumer: -1 };
  const { url } = await outsideNats(
    world,
    `operator: "${jwt(operator, operator, { type: "operator" })}"
     system_account: ${system.getPublicKey()}
     resolver: MEMORY
     resolver_preload {
       ${system.getPublicKey()}: "${jwt(operator, system, { type: "account" })}"
       ${account.getPublicKey()}: "${jwt(operator, account, { type: "account", limits })}"
     }`,
  );
  const seed = Buffer.from(user.getSeed()).toString();
  const block = (name: string, text: string) =>
    `-----BEGIN ${name}-----\r\n${text}\r\n------END ${name}------\r\n`;
  const creds =
    block("NATS USER JWT", jwt(account, user, { type: "user", ...unlimited })) +
    block("USER NKEY SEED", seed);
  const file = world.file("bus.creds", creds);
  await expectWorking(await world.relay("--nats", url, "--nats-creds-file", file), seed);
});

test.each([
  [["--nats", "nats://bus:hush@127.0.0.1:0"], "takes no credentials"],
  [["--nats", "http://127.0.0.1:0"], "takes nats://HOST:PORT"],
  [["--nats", "127.0.0.1:0", "--nats-user", "bus"], "go together"],
  [["--nats", "127.0.0.1:0", "--nats-creds-file", ours.key], "does not hold a user's JWT"],
  [["--nats", "127.0.0.1:0", "--nats-token-file", world.file("empty", "\n")], "is empty"],
  [["--nats-ca-file", ours.ca], "--nats-ca-file is for an outside cluster"],
])("relay start %j is refused", async (flags, cause) => {
  const { code, stderr } = await world.run(["relay", "start", "--listen", "0", ...flags]);
  expect([code, stderr]).toEqual([1, expect.stringContaining(cause)]);
  expect(stderr).not.toContain("hush");
});

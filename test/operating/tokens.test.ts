import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { clientOf } from "../api/support.ts";
import { worldForFile } from "../support/lifetime.ts";
import { type RelayProcess, succeed } from "../support/world.ts";
import { outsideNats } from "./outside-nats.ts";
import { claimShared, mailOf, member, standbyFor, untilState } from "./support.ts";

const world = worldForFile();

/** What a home that has never connected is told when it offers this token. */
async function refusalOf(relay: RelayProcess, tokenFile: string) {
  const { code, stderr } = await stranger.bus("connect", relay.url, "--token-file", tokenFile);
  return `${code} ${stderr}`;
}
const stranger = world.machine();

describe("one relay", () => {
  let relay: RelayProcess;
  beforeAll(async () => {
    relay = await world.relay();
  });

  test("a token is rotated under load with no failed call, and the old one is refused for good", async () => {
    const machine = world.machine("rotor");
    const old = await relay.tokenFile("rotor", "--expires", "1h");
    await succeed(machine.bus("connect", relay.url, "--token-file", old));
    await succeed(machine.as("t")("join", "--description", "d"));
    const { token } = (await succeed(claimShared(machine, "pr:1"))).json.claim;
    const rowOf = async () => (await relay.admin("servers", "--json")).json[0];
    const before = await rowOf();

    const client = await clientOf(machine, "t");
    const codes: number[] = [];
    let rotating = true;
    const load = (async () => {
      while (rotating) {
        const answer = await client.request("heartbeat", { resource: "pr:1", shared: true });
        codes.push(answer.exit_code);
      }
    })();
    const fresh = await relay.tokenFile("rotor");
    const forged = world.file(
      "forged.tok",
      readFileSync(fresh, "utf8").replace(/\.[\w-]+\n/, ".AA"),
    );
    const refused = await machine.bus("connect", relay.url, "--token-file", forged);
    const rotated = await machine.bus("connect", relay.url, "--token-file", fresh);
    const back = await machine.bus("connect", relay.url, "--token-file", old);
    rotating = false;
    await load;

    expect(refused).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("not one that this"),
    });
    expect(rotated).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(`connected to ${relay.url} as rotor\n`),
    });
    expect(back).toMatchObject({ code: 1, stderr: expect.stringContaining("was revoked") });
    expect(new Set(codes)).toEqual(new Set([0]));
    const after = await rowOf();
    expect(after.connected_since).toBe(before.connected_since);
    expect(after.token_expires > before.token_expires).toBe(true);

    await machine.crash();
    await untilState(machine, "connected");
    expect((await succeed(claimShared(machine, "pr:1"))).json.claim.token).toBe(token);
    expect(await mailOf(machine)).toBe("nothing matches\n");
    await relay.stop();
    rmSync(join(relay.data, "nats"), { recursive: true });
    await relay.start();
    expect(await refusalOf(relay, old)).toMatch(/^1 .*was revoked/);
    await untilState(machine, "connected");
  });

  test("a stopped relay issues tokens and takes revocations, but has nobody to resume for", async () => {
    const gone = await relay.tokenFile("gone");
    await relay.stop();
    const revoked = await succeed(relay.admin("revoke", "gone"));
    expect(revoked.stdout).toMatch(/^revoked gone, from the relay's next start/);
    const again = await relay.tokenFile("gone");
    for (const verb of ["resume", "servers"]) expect((await relay.admin(verb)).code).toBe(69);
    expect((await relay.admin("revoke", "gon")).stderr).toMatch(/no token.* tokens for: .*gone/);
    const elsewhere = await world.run(["relay", "revoke", "gone", "--data", "nowhere"]);
    expect(elsewhere.stderr).toContain("is not a relay's directory");

    await relay.start();
    expect(await refusalOf(relay, gone)).toMatch(/^1 .*was revoked/);
    await succeed(world.machine("gone").bus("connect", relay.url, "--token-file", again));
    expect((await relay.admin("resume")).stdout).toBe("the relay was not waiting for anyone\n");
  });
});

describe("with a standby", () => {
  let active: RelayProcess;
  let standby: RelayProcess;
  beforeAll(async () => {
    active = await world.relay("--nats", (await outsideNats(world)).url);
    standby = await standbyFor(active);
  });

  test("a standby with another signing key refuses to start", async () => {
    const other = await world.unstartedRelay(...active.flags);
    await expect(other.start()).rejects.toThrow(/another signing key.*Copy its signing-key.pem/);
    expect(other.log).toContain(`signing-key.pem into ${other.data}`);
  });

  test("its directory issues, lists and revokes for the active relay, also while it is down", async () => {
    const a = await member(active, "a");
    const b = await member(standby, "b", active.url);
    await succeed(claimShared(a, "pr:1"));
    await succeed(claimShared(b, "pr:2"));
    expect((await standby.admin("servers")).stdout).toMatch(
      /^a {2}connected since \S+, token until \S+ {2}1 thread\(s\), 1 claim\(s\), backlog 0\nb /,
    );
    expect((await standby.admin("resume")).code).toBe(0);

    expect((await standby.admin("revoke", "a", "--release", "--json")).json.applied).toBe(true);
    await untilState(a, "refused");
    expect(await mailOf(a)).toContain("token was revoked");
    await succeed(claimShared(b, "pr:1"));

    await standby.stop();
    expect((await standby.admin("revoke", "b", "--json")).json.applied).toBe(false);
    await standby.start();
    await untilState(b, "refused");
    expect((await active.admin("servers", "--json")).json).toMatchObject([
      { server: "a", connected_since: null, claims: 0 },
      { server: "b", connected_since: null, claims: 2, revoked: expect.any(String) },
    ]);
    await b.connect(standby, active.url);
    expect(await b.relayState()).toBe("connected");
  });
});

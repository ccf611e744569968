import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, describe, expect, test } from "vitest";
import { WebSocket } from "ws";
import { migrate } from "../../local-server/store/migrations.ts";
import { downFrame, readItem } from "../../packages/base/protocol/link.ts";
import { type Database, openDatabase } from "../../packages/base/sqlite/sqlite.ts";
import { InProcess } from "../events/in-process.ts";
import { outsideNats } from "../operating/outside-nats.ts";
import { mailOf, untilState } from "../operating/support.ts";
import { worldForTest } from "../support/lifetime.ts";
import { freePort } from "../support/ports.ts";
import { finished, type RelayProcess, ROOT, succeed, type World } from "../support/world.ts";
import { Fixture, FORMATS, type Frames, type StoreDump } from "./fixture.ts";
import { exchangeLine } from "./lines.ts";
import { turnClockBack, unpackDatabase, unpackRelay } from "./unpack.ts";

let world: World;
beforeEach(() => {
  world = worldForTest();
});

const fixtures = Fixture.all();

test("the newest fixture is of this release, and is not overwritten by accident", async () => {
  const newest = fixtures.at(-1);
  // Between releases, each format may be one version ahead of its newest fixture.
  const isUnreleased = /^## Unreleased$/m.test(readFileSync(join(ROOT, "CHANGELOG.md"), "utf8"));
  for (const [name, format] of Object.entries(FORMATS)) {
    const ahead = format - newest?.manifest.formats[name];
    expect(isUnreleased ? [0, 1] : [0], "write new ones with: npm run fixtures").toContain(ahead);
  }
  const { version } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  expect(newest?.release, "write new ones with: npm run fixtures").toBe(version);
  const make = spawn(process.execPath, ["--import", "tsx", "test/formats/make.ts"], { cwd: ROOT });
  const { code, stderr } = await finished(make);
  expect([code, stderr]).toEqual([1, expect.stringContaining("--overwrite")]);
});

describe.each(fixtures)("what $release wrote", (fixture) => {
  const { formats, answers } = fixture.manifest;
  const tokens = fixture.json<Record<string, string>>("tokens.json.gz");
  const { identity, slots, snapshot } = fixture.json<StoreDump>("store.json.gz");
  beforeEach(() => turnClockBack(world, fixture));

  async function expectMailAndRevocation(relay: RelayProcess) {
    const b = world.machine("b");
    const connect = (token: string, ...flags: string[]) =>
      b.bus("connect", relay.url, "--token-file", world.file("token", token), ...flags);
    expect((await connect(tokens.revoked)).stderr).toContain("was revoked");
    expect((await connect(tokens.b)).stderr).toContain("another home has the name b");
    if (formats.journal === 1) await succeed(connect(tokens.b, "--take-over"));
    else {
      // Only the home that the mail was sealed for can open it.
      await b.stop();
      rmSync(b.home, { recursive: true });
      unpackDatabase(world, fixture, "recipient.db.gz", "b/bus.db", relay.url);
      await untilState(b, "connected");
    }
    expect(await mailOf(b)).toContain("waiting-at-relay");
  }

  async function openHome(relay: RelayProcess) {
    await relay.start();
    unpackDatabase(world, fixture, "home.db.gz", "a/bus.db", relay.url);
    const a = world.machine("a");
    await untilState(a, "connected");
    return a;
  }

  test("its database migrates to the schema of a new one", () => {
    const schemaOf = (db: Database) => {
      migrate(db);
      const schema = db.prepare("SELECT name, sql FROM sqlite_schema ORDER BY name").all();
      db.close();
      return schema;
    };
    const old = openDatabase(world.file("old.db", fixture.bytes("home.db.gz")));
    expect(schemaOf(old), "a released migration was edited").toEqual(schemaOf(openDatabase()));
  });

  test.runIf(formats.database === 1)("its keys stay wide, and do not expire", async () => {
    const db = openDatabase(world.file("old.db", fixture.bytes("home.db.gz")));
    db.exec("DELETE FROM meta WHERE key = 'relay'");
    const running = new InProcess(db);
    world.onClose(() => running.close());
    expect(await running.bus.call("key.list")).toMatchObject([{ wide: true, expires: null }]);
  });

  test.runIf(formats.database === 1)(
    "a word inside Chinese text that it indexed is found",
    async () => {
      const db = openDatabase(world.file("old.db", fixture.bytes("home.db.gz")));
      // The fixture has no such text, so a task gets one as that release would have stored it.
      const { id, title } = db.prepare("SELECT rowid AS id, title FROM task_text").get();
      const retitle =
        "UPDATE tasks SET task = replace(task, json_quote(?), json_quote(?)) WHERE id = ?";
      db.prepare(retitle).run(title, "修复用户登录失败", id);
      db.prepare("UPDATE task_text SET title = ? WHERE rowid = ?").run("修复用户登录失败", id);
      db.exec("DELETE FROM tasks_to_index; DELETE FROM meta WHERE key = 'relay'");
      const running = new InProcess(db);
      world.onClose(() => running.close());
      const { tasks } = await running.bus.call("task.search", { query: "登录" });
      expect(tasks).toMatchObject([{ snippet: "修复用户«登录»失败" }]);
    },
  );

  test("its home and journal give the same answers, and work goes on", async () => {
    const relay = await unpackRelay(world, fixture, { identity, slots });
    const a = await openHome(relay);
    const [t, u] = [a.as("t"), a.as("u")];
    for (const { argv, json } of answers) {
      expect((await succeed(t(...argv))).json, argv.join(" ")).toMatchObject(json as object);
    }

    for (const { request, reply } of fixture.json<{ request: string; reply: object }[]>(
      "socket.json",
    )) {
      const refused = { type: "refused", message: expect.stringContaining("upgrade this") };
      const expected = formats.socket === FORMATS.socket ? reply : refused;
      expect(await exchangeLine(a.home, request)).toMatchObject(expected);
    }

    const again = ["--ref", "pr:2", "--blocked-on", "open-ask", "--idempotency-key", "asked-once"];
    await succeed(u("help", "--to", "t", ...again));
    const waiting = (await t("recv")).stdout;
    expect(waiting.match(/open-ask|second line|crossed-in|answered-ask/g)).toEqual([
      "open-ask",
      "second line",
      "crossed-in",
    ]);
    const wanted = /\[bus #(\d+) claim from bus\].*u is waiting for pr:1/.exec(waiting)?.[1];
    const ack = await t("ack", "--ack-of", String(wanted), "--answer", "soon", "--json");
    expect(ack.json).toMatchObject([{ to: "u" }]);
    expect((await t("release", "pr:1")).stdout).toContain("granted to u");
    await succeed(t("task", "done", "AG-2"));
    expect((await u("task", "next", "AG")).stdout).toContain("AG-3");
    const next = await t("stream", "consume", "commands", "--group", "deployers");
    expect(next.stdout.match(/deploy\.\w+/g)).toEqual(["deploy.stop"]);
    expect((await t("release", "lock:deploy", "--shared")).stdout).toContain("granted to t@b");
    await expectMailAndRevocation(relay);
  });

  test("its snapshot gives the same shared state as its journal", async () => {
    const relay = await unpackRelay(world, fixture, { identity, snapshot });
    const t = (await openHome(relay)).as("t");
    const shared = answers.filter(({ argv }) => /^(peers|claims|lease)$/.test(argv[0]));
    expect(shared.length).toBeGreaterThan(2);
    for (const { argv, json } of shared) {
      expect((await t(...argv)).json).toMatchObject(json as object);
    }
    await expectMailAndRevocation(relay);
  });

  test("its backups restore", async () => {
    const relay = await world.unstartedRelay("--nats", (await outsideNats(world)).url);
    await succeed(relay.admin("restore", fixture.path("relay.backup")));
    await relay.start();
    await expectMailAndRevocation(relay);

    const a = world.machine("a");
    const backup = unpackDatabase(world, fixture, "home.backup.gz", "home.backup", relay.url);
    await succeed(a.bus("server", "restore", backup));
    expect(await mailOf(a)).toMatch(/open-ask.*RESTORED/s);
    expect((await a.bus("task", "show", "AG-2")).stdout).toContain("a-comment");
    await untilState(a, "refused");
    await succeed(a.bus("connect", "--take-over"));
  });

  test("a restore over its home, before that was ever migrated, gives none of its tokens again", async () => {
    const nowhere = `ws://127.0.0.1:${await freePort()}`;
    const db = openDatabase(unpackDatabase(world, fixture, "home.db.gz", "a/bus.db", nowhere));
    db.exec("REPLACE INTO meta VALUES ('last token', '8000000000000000')").close();
    const backup = unpackDatabase(world, fixture, "home.backup.gz", "home.backup", nowhere);
    const a = world.machine("a");
    await succeed(a.bus("server", "restore", backup));
    const { stdout } = await succeed(a.as("t")("claim", "lock:new", "--reason", "r", "--json"));
    expect(stdout).toContain('"token":8000000000000001');
    const kept = readdirSync(a.home).filter((name) => name.startsWith("replaced-"));
    const old = openDatabase(join(a.home, kept[0]));
    world.onClose(() => old.close());
    expect(old.pragma("user_version", { simple: true })).toBe(formats.database);
  });

  test("its frames are served, or told to upgrade", async () => {
    const { up, down } = fixture.json<Frames>("link.json.gz");
    const [hello, ...frames] = up;
    const relay = await unpackRelay(world, fixture, {});
    // The recorded hello is that of a home which the relay has never seen.
    rmSync(join(relay.data, "servers"), { recursive: true });
    await relay.start();
    const socket = new WebSocket(relay.url);
    world.onClose(() => socket.terminate());
    const items: { type: string }[] = [];
    socket.on("message", (data) => items.push(...JSON.parse(String(data)).items));
    await once(socket, "open");
    socket.send(hello);
    if (formats.link !== FORMATS.link) {
      const message = expect.stringContaining("upgrade this local server");
      return expect.poll(() => items).toMatchObject([{ cause: "version", message }]);
    }

    await expect.poll(() => items).toContainEqual({ type: "synced" });
    for (const frame of frames) socket.send(frame);
    const asked = frames.flatMap((frame) => JSON.parse(frame).requests).length;
    await expect
      .poll(() => items.filter(({ type }) => /reply|refusal/.test(type)))
      .toHaveLength(asked);
    expect(JSON.stringify(items)).toMatch(/"result":"held".*"shared-claim"/);
    for (const frame of down) {
      const read = downFrame.parse(JSON.parse(frame)).items.map(readItem);
      expect(read.map(({ type }) => type)).not.toContain("unknown");
    }
  });
});

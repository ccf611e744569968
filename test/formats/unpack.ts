import { relative } from "node:path";
import { Kvm } from "@nats-io/kv";
import { Objm } from "@nats-io/obj";
import { connect } from "@nats-io/transport-node";
import { openDatabase } from "../../packages/base/sqlite/sqlite.ts";
import { outsideNats } from "../operating/outside-nats.ts";
import type { World } from "../support/world.ts";
import type { Fixture, StoreDump } from "./fixture.ts";

/** Sets every process of `world` back to when the fixture was made, so nothing in it has expired. */
export function turnClockBack(world: World, { manifest }: Fixture) {
  const shift = `const { now } = Date; Date.now = () => now() - ${Date.now() - manifest.madeAt};`;
  world.env.NODE_OPTIONS = `--require ${world.file("clock.cjs", shift)}`;
}

/** A relay, not yet started, on the fixture's directory and on what is given of its store. */
export async function unpackRelay(
  world: World,
  fixture: Fixture,
  store: Partial<StoreDump>,
  natsSettings = "",
) {
  const { url } = await outsideNats(world, natsSettings);
  const relay = await world.unstartedRelay("--nats", url);
  const files = fixture.json<Record<string, string>>("relay-directory.json.gz");
  for (const [name, text] of Object.entries(files)) {
    world.file(`${relative(world.dir, relay.data)}/${name}`, text);
  }

  const { identity, slots = {}, snapshot } = store;
  if (!identity) return relay;
  const connection = await connect({ servers: url });
  const bucket = (name: string) => new Kvm(connection).create(name, { allow_direct: false });
  await (await bucket("bus")).put("store", JSON.stringify(identity));
  const journal = await bucket(`bus-${identity.id}`);
  for (const [slot, text] of Object.entries(slots)) await journal.put(slot, text);
  const objects = await new Objm(connection).create(`bus-${identity.id}`);
  if (snapshot) await objects.putBlob({ name: `${snapshot.batch}-a` }, Buffer.from(snapshot.text));
  await connection.close();
  return relay;
}

/** Writes one of the fixture's databases to `name`, with its relay moved to `url`. */
export function unpackDatabase(
  world: World,
  fixture: Fixture,
  file: string,
  name: string,
  url: string,
) {
  const path = world.file(name, fixture.bytes(file));
  const db = openDatabase(path);
  const relay = db.prepare("SELECT value ->> '$.urls[0]' FROM meta WHERE key = 'relay'").pluck();
  db.prepare("UPDATE meta SET value = replace(value, ?, ?)").run(relay.get(), url);
  // On the boot that made the fixture, turning the clock back would count as a step.
  db.exec("DELETE FROM meta WHERE key = 'boot'");
  db.close();
  return path;
}

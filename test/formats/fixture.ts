import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { DATABASE_FORMAT } from "../../local-server/store/migrations.ts";
import { LINK_PROTOCOL, SOCKET_PROTOCOL } from "../../packages/base/protocol/versions.ts";
import { JOURNAL_FORMAT } from "../../relay/journal/format.ts";
import { ROOT } from "../support/world.ts";

export const FIXTURES = join(ROOT, "test/fixtures/formats");

export const FORMATS = {
  database: DATABASE_FORMAT,
  journal: JOURNAL_FORMAT,
  link: LINK_PROTOCOL,
  socket: SOCKET_PROTOCOL,
};

export interface Manifest {
  formats: typeof FORMATS;
  madeAt: number;
  /** What the release that made the fixture answered, as thread `t` of server `a`. */
  answers: { argv: string[]; json: unknown }[];
}

/** A store as NATS holds it. The journal and the snapshot each give the whole state. */
export interface StoreDump {
  identity: { id: string };
  slots: Record<string, string>;
  snapshot: { batch: number; text: string };
}

export interface Frames {
  up: string[];
  down: string[];
}

/** The files that one release wrote. */
export class Fixture {
  constructor(readonly release: string) {}

  static all() {
    const releases = readdirSync(FIXTURES).sort(new Intl.Collator("en", { numeric: true }).compare);
    return releases.map((release) => new Fixture(release));
  }

  path(name: string) {
    return join(FIXTURES, this.release, name);
  }

  bytes(name: string) {
    const bytes = readFileSync(this.path(name));
    return name.endsWith(".gz") ? gunzipSync(bytes) : bytes;
  }

  json<T>(name: string): T {
    return JSON.parse(this.bytes(name).toString());
  }

  get manifest() {
    return this.json<Manifest>("manifest.json");
  }
}

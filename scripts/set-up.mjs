// Installs and builds whatever is missing or out of date. It is JavaScript because it runs before
// anything is installed. Its own output goes to stderr, so that a script's stdout stays clean.
import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";

const SOURCES = ["packages", "local-server", "relay", "scripts"];

/** @type {(command: string, args: string[]) => void} */
const run = (command, args) => {
  const { status } = spawnSync(command, args, { stdio: ["ignore", 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
};

/** @type {(path: string) => number} */
const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

// These flags undo a surrounding `npm install --global`, which runs this in a clone of a git URL.
const HERE = ["--global=false", "--prefix", "."];
const preparing = process.env.npm_lifecycle_event === "prepare";
const outdated =
  !preparing &&
  changedAt("package-lock.json") > changedAt("node_modules/.package-lock.json") + 60_000;
if (outdated || !existsSync("node_modules/tsx")) {
  console.error("bus: installing dependencies");
  run("npm", [
    "install",
    ...HERE,
    "--include=dev",
    "--include=optional",
    "--ignore-scripts",
    "--no-save",
    "--no-audit",
    "--no-fund",
  ]);
}

// Only Node 20 needs a driver that is built for it: see packages/base/sqlite/sqlite.ts.
const probe = ["-e", "new (require('better-sqlite3-node20'))(':memory:')"];
const isNode20 = process.versions.node.startsWith("20.");
if (isNode20 && !preparing && spawnSync(process.execPath, probe).status !== 0) {
  console.error(
    "bus: installing SQLite's driver. If it must be compiled, that takes a minute or two",
  );
  process.env.JOBS ??= "max";
  run("npm", [
    "run",
    "install",
    "--global=false",
    "--prefix",
    "node_modules/better-sqlite3-node20",
  ]);
}

const sources = SOURCES.flatMap((folder) =>
  readdirSync(folder, { recursive: true, encoding: "utf8" }).map((name) => join(folder, name)),
);
const builtAt = changedAt("dist/bus.cjs");
if (preparing || ["package.json", ...sources].some((path) => changedAt(path) > builtAt)) {
  run(process.execPath, ["--import", "tsx", "scripts/build.ts"]);
}

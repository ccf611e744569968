import { execFileSync } from "node:child_process";
import { chmodSync, readFileSync, rmSync } from "node:fs";
import { type BuildOptions, build } from "esbuild";
import { z } from "zod";
import type { BuildStamp } from "../packages/executable/build-stamp.ts";

function git(...args: string[]): string | null {
  try {
    return execFileSync("git", ["--git-dir=.git", ...args], {
      encoding: "utf8",
      stdio: "pipe",
    }).trim();
  } catch {
    return null;
  }
}

const { version } = z
  .object({ version: z.string() })
  .parse(JSON.parse(readFileSync("package.json", "utf8")));
const stamp: BuildStamp = {
  version,
  builtAt: Date.now(),
  rev: git("rev-parse", "--short", "HEAD"),
  dirty: Boolean(git("status", "--porcelain", "--untracked-files=no")),
};

const common: BuildOptions = {
  bundle: true,
  platform: "node",
  target: "node20.19",
  packages: "external",
  define: { BUILD_STAMP: JSON.stringify(stamp) },
  logLevel: "warning",
};

rmSync("dist", { recursive: true, force: true });
await build({
  ...common,
  entryPoints: { main: "packages/executable/main.ts", index: "packages/client/index.ts" },
  outdir: "dist",
  format: "esm",
  splitting: true,
  chunkNames: "chunks/[name]-[hash]",
});
const page = ["index.html", "icon.svg", "style.css", "main.tsx"];
await build({
  entryPoints: page.map((name) => `packages/dashboard/page/${name}`),
  outdir: "dist/dashboard",
  bundle: true,
  format: "esm",
  loader: { ".html": "copy", ".svg": "copy" },
  banner: { js: `/*! Includes Preact.\n${readFileSync("node_modules/preact/LICENSE", "utf8")}*/` },
  logLevel: "warning",
});
execFileSync("node_modules/.bin/tsc", ["--project", "tsconfig.types.json"], { stdio: "inherit" });
// Last, because its presence says that the build is whole.
await build({
  ...common,
  entryPoints: ["packages/executable/bus.ts"],
  outfile: "dist/bus.cjs",
  format: "cjs",
  banner: { js: "#!/usr/bin/env node" },
});
chmodSync("dist/bus.cjs", 0o755);

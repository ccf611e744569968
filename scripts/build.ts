import { execFileSync } from "node:child_process";
import { chmodSync, copyFileSync, readFileSync, rmSync } from "node:fs";
import { dirname } from "node:path";
import { fileURLToPath } from "node:url";
import { type BuildOptions, build, type Plugin } from "esbuild";
import { z } from "zod";
import type { BuildStamp } from "../packages/base/system/build-stamp.ts";
import { VERB_SECTIONS } from "../packages/interfaces/cli/syntax.ts";
import { skipEntryFiles } from "./skip-entry-files.ts";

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

/** V8 reads JSON faster than the same data as code. */
const readySyntax: Plugin = {
  name: "ready-syntax",
  setup({ onLoad }): void {
    const json = JSON.stringify(JSON.stringify(VERB_SECTIONS));
    onLoad({ filter: /interfaces\/cli\/syntax\.ts$/ }, () => ({
      contents: `export const VERB_SECTIONS = JSON.parse(${json});`,
    }));
  },
};

/** Zod is a hundred files, and loading them is a fifth of a server's start. */
const bundleZod: Plugin = {
  name: "bundle-zod",
  setup({ onResolve }): void {
    onResolve({ filter: /^zod$/ }, () => ({
      path: fileURLToPath(import.meta.resolve("zod")),
      sideEffects: false,
    }));
  },
};

function credit(...licences: string[]): { js: string } {
  const notices = licences.map(
    (file) => `/*! Includes ${dirname(file)}.\n${readFileSync(`node_modules/${file}`, "utf8")}*/`,
  );
  return { js: notices.join("\n") };
}

const common: BuildOptions = {
  bundle: true,
  platform: "node",
  target: "node20.19",
  packages: "external",
  plugins: [readySyntax, skipEntryFiles],
  define: { BUILD_STAMP: JSON.stringify(stamp) },
  logLevel: "warning",
};

rmSync("dist", { recursive: true, force: true });
await build({
  ...common,
  entryPoints: {
    commands: "packages/interfaces/executable/commands.ts",
    index: "packages/interfaces/client/public.ts",
    embedded: "packages/interfaces/embedded/index.ts",
  },
  outdir: "dist",
  plugins: [readySyntax, skipEntryFiles, bundleZod],
  format: "esm",
  splitting: true,
  chunkNames: "chunks/[name]-[hash]",
});
await build({
  ...common,
  entryPoints: ["packages/interfaces/executable/main.ts", "packages/interfaces/client/connect.ts"],
  outdir: "dist",
  entryNames: "[name]",
  outExtension: { ".js": ".cjs" },
  define: { ...common.define, "import.meta.url": "__filename" },
  minify: true,
});
await build({
  ...common,
  entryPoints: ["packages/interfaces/guard/walk.ts"],
  outfile: "dist/guard.cjs",
  // The shell parser loads three times as fast from one file.
  packages: "bundle",
  minify: true,
  banner: credit("unbash/LICENSE", "brace-expansion/LICENSE", "balanced-match/LICENSE.md"),
});
copyFileSync("node_modules/zod/LICENSE", "dist/chunks/zod.LICENSE");
const page = ["index.html", "icon.svg", "style.css", "main.tsx"];
await build({
  entryPoints: page.map((name) => `packages/interfaces/dashboard/page/${name}`),
  outdir: "dist/dashboard",
  plugins: [skipEntryFiles],
  bundle: true,
  format: "esm",
  loader: { ".html": "copy", ".svg": "copy" },
  banner: credit("preact/LICENSE"),
  logLevel: "warning",
});
execFileSync("node_modules/.bin/tsc", ["--project", "tsconfig.types.json"], { stdio: "inherit" });
// Last, because its presence says that the build is whole.
await build({
  ...common,
  entryPoints: ["packages/interfaces/executable/bus.ts"],
  outfile: "dist/bus.cjs",
  banner: { js: "#!/usr/bin/env node" },
});
chmodSync("dist/bus.cjs", 0o755);

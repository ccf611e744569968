import { readFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { type BuildOptions, build, type Plugin, transform } from "esbuild";
import { z } from "zod";

/**
 * How bb 0.46 gets from the source to a factory. `esm` is a git install, and `cjs` a path install or
 * any install after an upgrade.
 * `cjs-via-esm` is harsher than bb is today: it first turns each file into ESM, which breaks a
 * CommonJS-only dependency.
 */
export type Route = "esm" | "cjs" | "cjs-via-esm";

/** bb refuses unknown keys. */
const manifest = z.object({
  name: z.literal("bb-plugin-bus"),
  version: z.string(),
  engines: z.object({ bb: z.literal(">=0.39") }),
  bb: z.strictObject({
    name: z.string(),
    description: z.string(),
    branding: z.strictObject({ icon: z.string() }),
    server: z.string().startsWith("./"),
  }),
});

const ESM_BANNER = `import { createRequire as __require_of } from "node:module";
const require = __require_of(import.meta.url);`;

function fileByFile(route: Route): Plugin {
  const convert = async ({ path }: { path: string }) => {
    const { code } = await transform(await readFile(path, "utf8"), {
      loader: path.endsWith("ts") ? "ts" : "js",
      target: "node22",
      format: route === "cjs-via-esm" ? "esm" : undefined,
      define: { "import.meta.dirname": JSON.stringify(dirname(path)) },
    });
    return { contents: code };
  };
  return { name: "file by file", setup: (b) => b.onLoad({ filter: /\.[cm]?[jt]s$/ }, convert) };
}

export function entryOf(root: string) {
  const { bb } = manifest.parse(JSON.parse(readFileSync(join(root, "package.json"), "utf8")));
  return join(root, bb.server);
}

/**
 * Bundles the plugin at `root` as bb does. `sqlite` is the entry of the copy that bb supplies.
 * 0.39 supplies none, and leaves the import for Node to resolve from `out`.
 */
export async function bundlePlugin(
  root: string,
  route: Route,
  out: string,
  sqlite = "better-sqlite3",
) {
  const outfile = join(out, route === "esm" ? "server.mjs" : `${route}.cjs`);
  const supplied: Plugin = {
    name: "supplied by bb",
    setup: (b) =>
      b.onResolve({ filter: /^better-sqlite3$/ }, () => ({ path: sqlite, external: true })),
  };
  const byRoute: BuildOptions =
    route === "esm"
      ? { format: "esm", banner: { js: ESM_BANNER }, plugins: [supplied] }
      : { format: "cjs", plugins: [supplied, fileByFile(route)] };
  await build({
    entryPoints: [entryOf(root)],
    outfile,
    bundle: true,
    platform: "node",
    target: "node22",
    // bb never runs on Node 20, though its stand-in may. A driver that is supplied is then the one to use.
    define: sqlite === "better-sqlite3" ? {} : { "process.versions.napi": '"10"' },
    minify: true,
    keepNames: true,
    logLevel: "error",
    ...byRoute,
  });
  return outfile;
}

/** The stand-in as one file, which any Node runs. */
export async function bundleStandIn(out: string) {
  const outfile = join(out, "stand-in.mjs");
  const entryPoints = [join(import.meta.dirname, "stand-in/server.ts")];
  await build({ entryPoints, outfile, bundle: true, platform: "node", format: "esm" });
  return outfile;
}

import nodeModule, { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import type { Version } from "./threads.ts";

const load = createRequire(import.meta.url);
const isPackage = (path: string) => path.includes("/node_modules/") && !path.includes("/jiti/");
let loads = 0;

/** Makes Node evaluate the packages of a path install again. Node 20, which no bb runs on, cannot. */
function forgetPackages() {
  if (!nodeModule.registerHooks) return;
  for (const path of Object.keys(load.cache).filter(isPackage)) delete load.cache[path];
  if (loads > 1) return;
  nodeModule.registerHooks({
    resolve(specifier, context, next) {
      const found = next(specifier, context);
      return isPackage(found.url) ? { ...found, url: `${found.url}?load=${loads}` } : found;
    },
  });
}

/** Evaluates the plugin anew, as each load does. 0.39 has jiti load a bundle and source alike. */
export async function factoryIn(file: string, version: Version) {
  loads++;
  if (version === "0.39") {
    if (file.endsWith(".ts")) forgetPackages();
    const jiti = load(String(process.env.JITI)).createJiti(import.meta.url, { moduleCache: false });
    return (await jiti.import(file)).default;
  }
  if (!file.endsWith(".cjs")) return (await import(`${pathToFileURL(file)}?load=${loads}`)).default;
  delete load.cache[file];
  return load(file).default;
}

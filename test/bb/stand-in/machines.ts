import { isUtf8 } from "node:buffer";
import { existsSync, readFileSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { z } from "zod";
import { httpError } from "./errors.ts";

const absolute = z.string().startsWith("/");
const onHost = z.strictObject({ hostId: z.string() });

/** bb's reach into its machines. Another machine's disk is a folder under `disks`, named by its id. */
export function machineAreas(disks: string, workspace: string) {
  const rootOf = (hostId: string) => (hostId === "host_own" ? "" : `${disks}/${hostId}`);
  return {
    environments: {
      get(args: unknown) {
        const { environmentId } = z.strictObject({ environmentId: z.string() }).parse(args);
        return { hostId: environmentId.replace("env_", ""), path: workspace };
      },
    },
    files: {
      read(args: unknown) {
        const { hostId, path } = onHost.extend({ path: absolute }).parse(args);
        if (!existsSync(rootOf(hostId) + path)) throw httpError(404, "ENOENT");
        const bytes = readFileSync(rootOf(hostId) + path);
        const contentEncoding = isUtf8(bytes) ? "utf8" : "base64";
        return { content: bytes.toString(contentEncoding), contentEncoding };
      },
    },
    hosts: {
      pathsExist(args: unknown) {
        const { hostId, paths } = onHost.extend({ paths: z.array(absolute).min(1) }).parse(args);
        const found = paths.map((path) => [path, existsSync(rootOf(hostId) + path)]);
        return { existence: Object.fromEntries(found) };
      },
      directory(args: unknown) {
        const { hostId, path = homedir() } = onHost
          .extend({ path: absolute.optional() })
          .parse(args);
        const root = rootOf(hostId);
        if (!statSync(root + path).isDirectory()) throw httpError(400, "invalid_path");
        return { directory: realpathSync(root + path).slice(root.length) || "/", entries: [] };
      },
    },
  };
}

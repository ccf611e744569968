import { existsSync, readFileSync } from "node:fs";
import { join, posix } from "node:path";
import * as z from "zod";
import { type CallerFiles, type Found, ownFiles } from "../../../local-server/index.ts";
import { BusError, messageOf } from "../../base/core/index.ts";
import { answerOf, type CallContext, getThread, type Sdk } from "./api.ts";

const environment = z.object({ hostId: z.string(), path: z.string().nullish() });
const listing = z.object({ directory: z.string() });
const existing = z.object({ existence: z.record(z.string(), z.boolean()) });
const fileContent = z.object({ content: z.string(), contentEncoding: z.enum(["utf8", "base64"]) });

/**
 * A caller's file system: a thread may run on any of bb's machines. When bb cannot say where it is,
 * only a call that names a file fails.
 */
export async function filesOf(
  { threadId, cwd }: CallContext,
  sdk: Sdk,
  dataDir: string,
): Promise<CallerFiles> {
  try {
    const environmentId = threadId && (await getThread(sdk, threadId))?.environmentId;
    if (!environmentId) return ownFiles(cwd ?? null);
    const { hostId, path } = await answerOf(environment, sdk.environments.get({ environmentId }));
    const directory = cwd ?? path ?? null;
    if (hostId === ownHostId(dataDir)) return ownFiles(directory);
    const userHome = await answerOf(listing, sdk.hosts.directory({ hostId }));
    return remoteFiles(sdk, hostId, directory, userHome.directory);
  } catch (error) {
    const fail = (): Promise<never> => Promise.reject(unreachable(error));
    return { cwd: "/", userHome: "/", machine: null, read: fail, find: fail, foldsCase: fail };
  }
}

/** bb's "primary host" will not do: on a server that runs no threads, it is another machine. */
function ownHostId(dataDir: string): string | undefined {
  const file = join(dataDir, "host-id");
  return existsSync(file) ? readFileSync(file, "utf8").trim() : undefined;
}

function unreachable(error: unknown): BusError {
  return new BusError("internal", `bb could not reach your files (${messageOf(error)}). Try again`);
}

function remoteFiles(sdk: Sdk, hostId: string, cwd: string | null, userHome: string): CallerFiles {
  const ask = <T>(schema: z.ZodType<T>, request: Promise<unknown>): Promise<T> =>
    answerOf(schema, request).catch((error: unknown) => Promise.reject(unreachable(error)));
  const exist = async (...paths: string[]): Promise<boolean[]> => {
    const { existence } = await ask(existing, sdk.hosts.pathsExist({ hostId, paths }));
    return paths.map((path) => existence[path] === true);
  };
  const realDirectory = async (path: string): Promise<string> =>
    (await ask(listing, sdk.hosts.directory({ hostId, path }))).directory;

  return {
    cwd,
    userHome,
    machine: hostId,
    async read(path: string, maxBytes: number): Promise<Uint8Array> {
      const file = await answerOf(fileContent, sdk.files.read({ hostId, path }));
      return Buffer.from(file.content, file.contentEncoding).subarray(0, maxBytes);
    },
    async find(path: string): Promise<Found | null> {
      const [exists, isDirectory] = await exist(path, `${path}/.`);
      if (!exists) return null;
      if (isDirectory) return { realPath: await realDirectory(path), shape: "directory" };
      // bb resolves links only on the way to a directory, so a link to a file stands for itself.
      const realPath = posix.join(await realDirectory(posix.dirname(path)), posix.basename(path));
      return { realPath, shape: "file" };
    },
    async foldsCase(path: string): Promise<boolean> {
      const [upper, lower] = [path.toUpperCase(), path.toLowerCase()];
      return upper !== lower && (await exist(upper, lower)).every(Boolean);
    },
  };
}

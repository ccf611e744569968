import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { DataDir } from "../auth/data-dir.ts";
import type { ServerRow } from "./requests.ts";
import { noteServers } from "./standby.ts";

test("an old list of servers undoes neither the forgetting of a name nor its next use", () => {
  const path = mkdtempSync(join(tmpdir(), "bus-"));
  onTestFinished(() => rmSync(path, { recursive: true }));
  const directory = new DataDir(path);
  const revoked = "2026-01-01T00:00:00.000Z";
  const [first, forgotten, next] = [{ revoked: null }, { revoked, forgotten: true }, { revoked }];
  const known = [first, forgotten, first, next, forgotten].map((row) => {
    noteServers(directory, [{ server: "box", ...row } as ServerRow]);
    return directory.knownServers().length;
  });
  expect(known).toEqual([1, 0, 0, 1, 1]);
});

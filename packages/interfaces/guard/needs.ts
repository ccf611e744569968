import type { Change, Edits, Need } from "../../base/protocol/operations/agents.ts";
import { absolute } from "./file-acts.ts";
import { mergedBy } from "./pull-requests.ts";
import { newShell } from "./shell.ts";
import { type FileFinding, type Finding, Walk } from "./walk.ts";

const CHANGES: Change[] = ["write", "replace", "reset"];

export interface Reading {
  needs: Need[];
  edits: Edits[];
}

/** What a shell command line needs and, if asked, changes. Throws when that cannot be told. */
export async function readLine(
  command: string,
  cwd: string,
  watchesFiles: boolean,
): Promise<Reading> {
  const walk = new Walk(command);
  walk.script(command, newShell(cwd, watchesFiles), []);
  const needs = await Promise.all(walk.findings.map(needsOf));
  return { needs: needs.flat(), edits: editsOf(walk.fileFindings) };
}

async function needsOf(finding: Finding): Promise<Need[]> {
  const { act, claimed, released, forced } = finding;
  const resources = act.act === "merge" ? await mergedBy(act.pullRequest, finding) : [act.resource];
  return resources.map((resource) => ({ resource, act: act.act, claimed, released, forced }));
}

/** One list for all the files that are changed in one way, under the same claims. */
function editsOf(findings: FileFinding[]): Edits[] {
  const lists = new Map<string, Edits>();
  for (const { changes, cwd, claimed } of findings) {
    for (const change of CHANGES) {
      for (const typed of changes[change] ?? []) {
        const path = absolute(typed, cwd);
        if (path === undefined || /^\/dev\/(?!shm\/)/.test(path)) continue;
        const key = JSON.stringify([change, claimed]);
        const list = lists.get(key) ?? { change, claimed, paths: [] };
        lists.set(key, list);
        list.paths.push(path);
      }
    }
  }
  return [...lists.values()].map((list) => ({ ...list, paths: [...new Set(list.paths)] }));
}

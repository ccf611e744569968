import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { beforeAll, expect, test, vi } from "vitest";
import { readPayload } from "../../packages/interfaces/guard/payload.ts";
import { refusalOfTool } from "../../packages/interfaces/hooks/pre-tool.ts";
import { worldForFile } from "../support/lifetime.ts";
import { BUS, succeed } from "../support/world.ts";

// Which repository the guard takes a push to go to. No line is run, so no remote is reached.

const world = worldForFile();
const machine = world.machine();
const cwd = join(world.dir, "repo");

const REPOSITORY = `
git init -q -b main repo; cd repo; git -c user.name=A -c user.email=a@b commit -qm first --allow-empty
git remote add origin https://localhost/me/api.git
git remote add upstream git@localhost:Acme/API.git
git config url.ssh://localhost:2222/acme/.insteadOf short:; git remote add alias short:api
git remote add both https://localhost/me/api; git remote set-url --add both https://localhost/acme/api
git remote add folder backups/api
git worktree add -q ../tracking -b tracking; git config branch.tracking.pushRemote upstream
`;

beforeAll(async () => {
  execFileSync("bash", ["-ec", REPOSITORY], { cwd: world.dir, env: world.env });
  for (const resource of ["branch:acme/api:main", "branch:acme/api:tracking", "branch:release"]) {
    await succeed(machine.as("other")("claim", resource, "--reason", "work"));
  }
  const env = { ...machine.env, BUS_THREAD: "me", BB_THREAD_ID: undefined, BUS_URL: undefined };
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
});

test.each([
  ["git push", null],
  ["git push origin main", null],
  ["git push upstream HEAD:dev", null],
  ["git remote -v && git config user.name A && git push origin main", null],
  ["git push upstream main", "acme/api:main"],
  ["git push --repo upstream", "acme/api:main"],
  ["git push alias main", "acme/api:main"],
  ["git push short:api main", "acme/api:main"],
  ["git push both main", "acme/api:main"],
  ["git push https://me:secret@localhost/acme/api.git main", "acme/api:main"],
  ["cd ../tracking && git push", "acme/api:tracking"],
  ["git push origin HEAD:release", "me/api:release"],
  ["git push folder main", "main"],
  ['git push "$(pick-remote)" main', "main"],
  ["git remote set-url origin short:api && git push origin main", "main"],
  ["git -c remote.origin.pushurl=short:api push origin main", "main"],
  ["git switch -C main upstream/main && git push", "main"],
])("%s", async (command, branch) => {
  const call = { hook_event_name: "PreToolUse", tool_name: "Bash", tool_input: { command } };
  const payload = readPayload(JSON.stringify({ session_id: "s", cwd, ...call }));
  expect(await refusalOfTool(payload, BUS)).toEqual(
    branch && expect.stringContaining(`pushes to branch:${branch}, and other holds it`),
  );
});

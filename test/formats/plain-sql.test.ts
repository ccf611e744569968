import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { member } from "../operating/support.ts";
import { worldForTest } from "../support/lifetime.ts";
import { ROOT, succeed } from "../support/world.ts";

test("sqlite3 alone gives true answers about a running server", async () => {
  const relay = await worldForTest().relay();
  const [a, b] = await Promise.all([member(relay, "a"), member(relay, "b")]);
  const [t, u, far] = [a.as("t"), a.as("u"), b.as("t")].map(
    (bus) => (line: string) => bus(...line.split(" ")),
  );
  const rows = (sql: string) =>
    execFileSync("sqlite3", ["-readonly", "-init", "/dev/null", join(a.home, "bus.db")], {
      input: sql,
      encoding: "utf8",
    })
      .split("\n")
      .filter(Boolean);

  await succeed(t("claim pr:7 --local --reason merge"));
  await u("claim pr:7 --local --reason next --wait");
  await succeed(t("claim lock:ours --shared --reason deploy"));
  await succeed(t("claim lock:brief --reason soon-over --ttl 1s"));
  await succeed(far("claim lock:theirs --shared --reason test"));
  await far("claim lock:ours --shared --reason after-you --wait");
  await succeed(u("question --to t --ref pr:7 --ask ready?"));
  await succeed(t("task project add AG --name Agents"));
  for (const title of ["finished", "leased", "untouched"])
    await succeed(t(`task add AG --title ${title}`));
  await succeed(t("task take AG-1"));
  await succeed(t('task done AG-1 --result {"n":1}'));
  await succeed(u("task take AG-2"));
  await succeed(a.bus(..."task schedule add AG leap --title leap --cron".split(" "), "0 0 29 2 *"));
  await succeed(t('publish build.finished --ref pr:7 --payload {"green":true}'));

  expect(rows("SELECT number, state, holder, title, result FROM tasks")).toEqual([
    '1|done||finished|{"n":1}',
    "2|in_progress|u|leased|",
    "3|ready||untouched|",
  ]);
  expect(rows("SELECT key, name, last_number FROM projects")).toEqual(["AG|Agents|3"]);
  expect(
    rows(`SELECT project, name, task ->> 'title', strftime('%m-%d', next_at / 1000, 'unixepoch')
      FROM schedules`),
  ).toEqual(["AG|leap|leap|02-29"]);
  expect(
    rows("SELECT type, origin ->> 'source', ref, payload FROM events WHERE type LIKE 'build.%'"),
  ).toEqual(['build.finished|t|pr:7|{"green":true}']);

  // An expiry, and news of another server, come by themselves: no call brings the rows up to date.
  const claims = "SELECT resource, holder, reason, scope, mirrored FROM claims ORDER BY 1";
  await expect
    .poll(() => rows(claims))
    .toEqual([
      "lock:ours|t@a|deploy|shared|0",
      "lock:theirs|t@b|test|shared|1",
      "pr:7|t|merge|local|0",
      "task:AG-2|u|leased|local|0",
    ]);
  await expect
    .poll(() => rows("SELECT resource, waiter, reason, scope, mirrored FROM waiters ORDER BY 1"))
    .toEqual(["lock:ours|t@b|after-you|shared|1", "pr:7|u|next|local|0"]);

  const formats = readFileSync(join(ROOT, "docs/formats.md"), "utf8");
  expect(rows(/```sql\n(.*?)```/s.exec(formats)[1])).toEqual(
    expect.arrayContaining([
      expect.stringMatching(/^pr:7\|t\|local\|20.*\|1$/),
      "u|t|ready?",
      "AG|done|1",
      "bus.claim.acquired|t",
    ]),
  );

  const question = "SELECT sender, recipient, delivered_at > 0 FROM messages WHERE ref = 'pr:7'";
  expect(rows(question)).toEqual(["u|t|"]);
  await succeed(t("recv"));
  expect(rows(question)).toEqual(["u|t|1"]);

  await succeed(t("release pr:7"));
  expect(rows("SELECT holder FROM claims WHERE resource = 'pr:7'")).toEqual(["u"]);
  expect(rows("SELECT waiter FROM waiters WHERE scope = 'local'")).toEqual([]);
  await succeed(u("release pr:7"));
  expect(rows("SELECT key, thread, released_by FROM claim_history ORDER BY 1")).toEqual([
    "lock:brief|t|",
    "pr:7|u|u",
  ]);

  await succeed(far("release lock:theirs"));
  await expect.poll(async () => (await t("claims")).stdout).not.toContain("lock:theirs");
  expect(rows("SELECT resource FROM claims WHERE mirrored")).toEqual([]);
});

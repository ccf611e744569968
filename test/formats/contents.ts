import { type Machine, succeed } from "../support/world.ts";

// What a fixture holds. A new kind of stored thing adds a command to `fill`, and a read to `READS`.

/** Splits at spaces, so values have none. */
const words = (line: string) => line.split(" ");

/** Server `b` ends offline, with mail waiting for it at the relay. */
export async function fill(a: Machine, b: Machine) {
  const run = (machine: Machine, thread: string) => (line: string) =>
    succeed(machine.as(thread)(...words(line)));
  const [t, u, far] = [run(a, "t"), run(a, "u"), run(b, "t")];
  const body = a.world.file("body.txt", "Zürich ✓\nsecond line");

  await t("config set defaultRepo acme/api");
  await t("join --description reviews");
  await u("join --description builds");
  await far("join --description deploys --role deployer");
  await t("thread add gone");
  await t("report --to gone --ref pr:1 --status working --next never-read");
  await t("thread archive gone");

  await u("question --to t --ref task:MX-1 --ask answered-ask");
  const { seq } = (await t("recv --json")).json.at(-1);
  await t(`ack --ack-of ${seq} --answer the-answer`);
  await u("help --to t --ref pr:2 --blocked-on open-ask --idempotency-key asked-once");
  await u(`note --to t --body-file ${body}`);

  await t("claim branch:ended --reason ended-claim");
  await t("release branch:ended");
  await t("claim pr:1 --local --reason local-claim --ttl 4h");
  await a.as("u")(...words("claim pr:1 --local --reason local-wait --wait"));
  await t("claim lock:deploy --shared --reason shared-claim --ttl 4h");
  await t("heartbeat lock:deploy --shared");
  await far("claim lock:far --shared --reason far-claim --ttl 4h");
  await b.as("t")(...words("claim lock:deploy --shared --reason shared-wait --wait"));
  await far("question --to t@a --ref pr:3 --ask crossed-in");

  await t('publish build.finished --ref pr:1 --session-id s1 --payload {"green":true}');
  await t("publish deploy.start --stream commands");
  await t("publish deploy.stop --stream commands");
  await t("stream consume commands --group deployers --count 1 --ack-within 1h");
  await t("key create --read-only");

  await t("task project add AG --name Agents");
  await t("task add AG --title finished-task --unique-key only-one");
  await t("task add AG --title leased-task --label api --description about-parsers");
  await t("task add AG --title blocked-task --blocked-by AG-2");
  await t("task take AG-1");
  await t('task done AG-1 --result {"n":1}');
  await t("task take AG-2 --ttl 4h");
  await u("task comment AG-2 --text a-comment");
  await t("task capabilities typescript");
  await t("task cap AG 5");
  await t("task saved add parsers parsers");
  await t("task sprint add AG first");
  await t("task sprint fill AG first AG-3");
  await succeed(a.bus(...words("task schedule add AG yearly --title leap --cron"), "0 0 29 2 *"));

  await t("claim path:acme/api:/src/api --reason shared-path --ttl 4h");
  await t("claim branch:acme/api:main --shared --reason in-history");
  await far("release branch:acme/api:main --shared --force --reason was-stuck");
  await t("question --to role:deployer --ref pr:5 --ask to-a-role");
  await t("task project add SH --name Shared");
  await t("task add SH --title leased-afar");
  await t("task add SH --title needs-a-person");
  await t("task share SH");
  await far("task take SH-1 --ttl 4h");
  await t("task take SH-2");
  await t("task block SH-2 --reason needs-a-key");
  await t("webhook add https://hooks.invalid/bus --name ops --type never.published");

  await b.stop();
  await t("handoff --to t@b --ref pr:4 --done waiting-at-relay --next merge");
}

/** Each must show its text. The fields that it lists are not stored, and may differ another time. */
export const READS: [line: string, shows: string, passing?: string[]][] = [
  ["config get", "acme/api"],
  ["thread list", "archived"],
  ["peers", "deploys"],
  ["log -n 100", "Zürich ✓"],
  ["unanswered --minutes 0", "crossed-in"],
  ["claims --all", "ended-claim", ["expires", "expires_ts"]],
  ["lease pr:1", "local-wait", ["relay_now", "fetched_at"]],
  ["lease lock:deploy --shared", "shared-wait", ["relay_now", "fetched_at", "expires"]],
  ["events --type build", "green", ["next"]],
  ["events --type bus.claim --ref branch:ended", "released", ["next"]],
  ["events --stream commands", "deploy.stop"],
  ["stream groups", "deployers", ["lag"]],
  ["deadletter list", "never-read"],
  ["key list", "read_only"],
  ["task project list", "Agents"],
  ["task list AG --all", "blocked-task"],
  ["task show AG-1", "finished-task"],
  ["task show AG-2", "a-comment"],
  ["task search --saved parsers", "leased-task", ["snippet", "score"]],
  ["task history AG-1", "leased"],
  ["task capabilities", "typescript"],
  ["task sprint list AG", "first"],
  ["task schedule list", "yearly"],
  ["lease path:acme/api:/src/api", "shared-path", ["relay_now", "fetched_at", "expires"]],
  ["history branch:acme/api:main", "was-stuck"],
  ["unanswered --fleet --minutes 0", "api#5", ["created_ts"]],
  ["task list SH --all", "leased-afar", ["expires"]],
  ["attention --kind task_blocked", "needs-a-key"],
  ["webhook list", "never.published"],
];

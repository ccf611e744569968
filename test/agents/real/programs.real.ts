import { execFile, execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { succeed } from "../../support/world.ts";
import { AgentProcess } from "../agent.ts";
import { openDesk, type Program } from "./desk.ts";

type Desk = Awaited<ReturnType<typeof openDesk>>;
type Terminal = Awaited<ReturnType<Desk["terminal"]>>;

const PR = "pr:acme/api#7";
const SECRET = "words-of-a-peer";

/** One user's sitting. The tests of a sitting follow on from each other. */
function sitting(program: Program, command: string) {
  const at = {} as { desk: Desk; terminal: Terminal };
  beforeAll(async () => {
    at.desk = await openDesk(program);
  });
  beforeEach(async () => {
    at.terminal?.show();
    at.terminal ??= await at.desk.terminal(command);
  });
  afterAll(() => at.desk?.world.close());
  const peer = (...args: string[]) => at.desk.machine.as("peer", at.desk.repo)(...args);
  const threads = async () => (await peer("thread", "list", "--json")).json;
  const activity = async (name = "reviewer") =>
    (await threads()).find(({ thread }: { thread: string }) => thread === name)?.activity;
  const holder = async (resource: string) =>
    (await peer("lease", resource)).json.claim?.holder_thread;

  /** Has the model make one move, and returns what the tool said. */
  async function turn(prompt: string, terminal = at.terminal) {
    const { heard } = at.desk.model;
    const from = heard.length;
    await terminal.type(prompt);
    const result = () =>
      heard
        .slice(from)
        .map((said) => said.slice(said.findLastIndex(({ text }) => text.includes(prompt))))
        .flatMap((said) => said.filter(({ by }) => by === "tool"))[0]?.text;
    await expect.poll(result).toBeDefined();
    const working = async () =>
      (await threads()).some((row: { activity: string }) => row.activity === "working");
    await expect.poll(working).toBe(false);
    return result();
  }

  async function askAndHear(to = "reviewer", meanwhile?: () => Promise<void>) {
    await succeed(peer("question", "--to", to, "--ref", PR, "--ask", SECRET));
    await meanwhile?.();
    const { json } = await peer("recv", "--wait", "1m", "--json");
    expect(json).toMatchObject([{ kind: "ack", from_thread: to, fields: '{"answer":"pong"}' }]);
    await expect.poll(() => activity(to)).toBe("idle");
  }
  return { at, peer, threads, activity, holder, turn, askAndHear };
}

describe.each([
  ["claude", "claude --permission-mode acceptEdits", "--resume", "/exit"],
  ["codex", "codex --no-daemon", "resume", "/quit"],
] as const)("%s", (program, start, resume, quit) => {
  const { at, peer, activity, holder, turn, askAndHear } = sitting(
    program,
    `BUS_THREAD=reviewer ${start}`,
  );
  afterAll(() => process.env.RECORD_PAYLOADS && at.desk.savePayloads());

  test("a question wakes it, and its ack comes back", async () => {
    // Codex runs no hook before the first prompt.
    if (program === "codex") await at.terminal.type("hello");
    await expect.poll(activity).toBe("idle");
    await askAndHear();
    await askAndHear();
    expect(at.desk.model.from("tool")).toContain(SECRET);
    expect(at.desk.model.from("authority")).not.toContain(SECRET);
    expect(at.desk.model.from("authority")).toMatch(/^- bus: /m);
    const { env } = at.desk.world;
    const { checks } = JSON.parse(execFileSync("bus", ["doctor", "--json"], { env }).toString());
    expect(checks).toContainEqual(expect.objectContaining({ name: program, level: "ok" }));
  });

  test("a command or an edit with nothing to guard starts no Node, and a collision is still told", async () => {
    const { world, machine, repo, model } = at.desk;
    const launcher = `.${program}/hooks/bus.sh`;
    const original = readFileSync(join(world.dir, launcher), "utf8");
    const inputs = world.file("inputs");
    const file = join(repo, "both.txt");
    const other = await new AgentProcess(machine, program).conversation().start();
    await other.edited(file);
    await other.hook("Stop");
    const keepInput = `in=$(mktemp); tee -a ${inputs} >"$in"; exec <"$in"`;
    world.file(launcher, original.replace("\n", `\n${keepInput}\n`));
    await turn("RUN <sleep 1>");
    await turn(`WRITE <${file}>`);
    world.file(launcher, original);
    expect(readFileSync(inputs, "utf8")).toContain("UserPromptSubmit");
    expect(readFileSync(inputs, "utf8")).not.toContain("ToolUse");
    await turn("RUN <sleep 0>");
    expect(model.from("authority")).toMatch(/edited the same files.*\n- .*both\.txt/);
  });

  test("a merge is refused without the claim, and runs with it", async () => {
    const log = join(at.desk.repo, "gh.log");
    expect(await turn("RUN <gh pr merge 7 -R acme/api>")).toContain(
      `bus claim '${PR}' --reason merge`,
    );
    expect(existsSync(log)).toBe(false);
    await turn(`RUN <bus claim '${PR}' --reason merge>`);
    expect(await holder(PR)).toBe("reviewer");
    await turn("RUN <gh -R acme/api pr merge 7>");
    expect(readFileSync(log, "utf8")).toBe("-R acme/api pr merge 7\n");
  });

  test("a merge is still refused once Node has moved, and once it no longer starts", async () => {
    const log = join(at.desk.repo, "gh.log");
    const before = readFileSync(log, "utf8");
    at.desk.upgradeNode();
    expect(await turn("RUN <gh pr merge 21 -R acme/api>")).toContain("you need a claim");
    at.desk.linkNode("/usr/bin/false");
    try {
      // No hook can report the turn meanwhile, so only the model shows how it went.
      await at.terminal.type("RUN <gh pr merge 22 -R acme/api>");
      await expect.poll(() => at.desk.model.from("tool")).toContain("the guard cannot run");
      await turn("RUN <gh issue list>");
    } finally {
      at.desk.linkNode();
    }
    expect(readFileSync(log, "utf8")).toBe(`${before}issue list\n`);
  });

  test.runIf(program === "codex")("its MCP server is on the same home as its hooks", () => {
    // `bus mcp` is required to start, and would have started a server there.
    expect(existsSync(join(at.desk.world.dir, ".local/state/bus"))).toBe(false);
  });

  test.runIf(program === "codex")("it asks its user before it forces a claim", async () => {
    await succeed(peer("claim", "lock:theirs", "--reason", "mine"));
    expect(await turn("RUN <bus release lock:theirs --force --reason r>")).toContain("--force");
    await at.terminal.type("RUN <bus release --force lock:theirs --reason r>");
    await expect.poll(at.terminal.screen).toContain("Would you like to run");
    await expect.poll(activity).toBe("waiting");
    at.terminal.press("Escape");
    await expect.poll(activity).toBe("idle");
    expect(await holder("lock:theirs")).toBe("peer");
  });

  test.runIf(program === "claude")("at a permission prompt it waits on its user", async () => {
    await at.terminal.type("RUN <bus config get defaultRepo>");
    await expect.poll(activity).toBe("waiting");
    await expect.poll(at.terminal.screen).toContain("Do you want to proceed");
    // A key that comes just as the prompt is drawn is lost.
    const approve = () => {
      at.terminal.press("Enter");
      return activity();
    };
    await expect.poll(approve, { interval: 1_000 }).toBe("idle");
  });

  test("a file under another's claim is not written, and one beside it is", async () => {
    await succeed(peer("claim", "path:theirs.txt", "--reason", "mine"));
    const [theirs, ours] = ["theirs.txt", "ours.txt"].map((name) => join(at.desk.repo, name));
    expect(await turn(`WRITE <${theirs}>`)).toContain("under peer's claim");
    await turn(`WRITE <${ours}>`);
    expect([existsSync(theirs), existsSync(ours)]).toEqual([false, true]);
  });

  test("nor is it written or deleted by a shell command", async () => {
    const theirs = at.desk.world.file("repo/theirs.txt", "unsaved");
    for (const command of ["echo new > theirs.txt", "git clean -f theirs.txt"]) {
      expect(await turn(`RUN <${command}>`)).toContain("under peer's claim");
    }
    expect(readFileSync(theirs, "utf8")).toBe("unsaved");
    await turn("RUN <cp theirs.txt copy.txt>");
    expect(readFileSync(join(at.desk.repo, "copy.txt"), "utf8")).toBe("unsaved");
  });

  test.each([
    ["imm arrives during a turn", ["question", "--ask", "now"], false],
    ["que arrives at its end", ["done", "--evidence", "later"], true],
  ])("%s", async (_name, [kind, ...fields], turnEnded) => {
    const { heard } = at.desk.model;
    await at.terminal.type("RUN <sleep 6>");
    await expect.poll(activity).toBe("working");
    await expect
      .poll(() =>
        heard.at(-1)?.some(({ text }, i, all) => i >= all.length - 2 && text.includes("sleep 6")),
      )
      .toBe(true);
    await succeed(peer(kind, "--to", "reviewer", "--ref", PR, ...fields));
    await expect.poll(() => at.desk.model.from("tool")).toContain(`=${fields[1]}`);
    const said = heard.at(-1) ?? [];
    const notice = said.findLastIndex(
      ({ by, text }) => by === "authority" && text.includes("message is waiting"),
    );
    const lastMove = said.slice(0, notice).findLast(({ by }) => by === "model");
    expect(lastMove?.text.includes("Finished.")).toBe(turnEnded);
    await expect.poll(activity).toBe("idle");
    await peer("recv");
  });

  test("what comes after its user interrupts a turn arrives with the next prompt", async () => {
    await at.terminal.type("RUN <sleep 20>");
    await expect.poll(activity).toBe("working");
    await expect.poll(at.terminal.screen).toMatch(/\b[3-9]s\b.*(?:tokens|interrupt)/);
    at.terminal.press("Escape");
    await expect.poll(at.terminal.screen).toMatch(/interrupted/i);
    await askAndHear("reviewer", () => at.terminal.type("go on"));
    // Codex then plays the wake that it had held back. Let that pass.
    await turn("RUN <sleep 2>");
  });

  test.each(["/compact", "/clear"])(
    "after %s it is the same thread, and is told what it holds",
    async (command) => {
      await at.terminal.type(command);
      await expect
        .poll(at.terminal.screen)
        .toSatisfy((screen: string) =>
          command === "/clear" ? !screen.includes("Finished.") : /compacted/i.test(screen),
        );
      expect(await turn("RUN <bus thread name>")).toContain("reviewer");
      expect(at.desk.model.from("authority")).toContain(`It holds: '${PR}' until`);
      expect(at.desk.model.from("tool")).not.toContain(SECRET);
      await askAndHear();
    },
  );

  test("at its exit the next waiter gets its claim, and a resume finds its messages", async () => {
    await peer("claim", PR, "--reason", "next", "--wait");
    await expect.poll(() => at.desk.model.from("tool")).toContain("peer is waiting");
    await expect.poll(activity).toBe("idle");
    await at.terminal.type(quit);
    await expect.poll(() => holder(PR)).toBe("peer");
    await expect.poll(at.terminal.screen).toMatch(/resume [\da-f-]{36}/);
    const [, id] = /resume ([\da-f-]{36})/.exec(at.terminal.screen()) ?? [];

    await succeed(peer("done", "--to", "reviewer", "--ref", PR, "--evidence", "while-away"));
    at.terminal = await at.desk.terminal(`${start} ${resume} ${id}`);
    if (program === "codex") await at.terminal.type("hello again");
    await expect.poll(() => at.desk.model.from("tool")).toContain("while-away");
    expect(at.desk.model.from("authority")).toContain("It holds: nothing");
  });

  test("without a terminal it runs to its end, is guarded, and leaves no claim", async () => {
    const { world, repo, model } = at.desk;
    // As when another Claude Code starts it.
    const env = { ...world.env, CLAUDE_CODE_ENTRYPOINT: "cli", CLAUDE_CODE_SESSION_ATTENDED: "1" };
    const headless = async (prompt: string) => {
      const args =
        program === "claude"
          ? ["-p", prompt, "--permission-mode", "acceptEdits"]
          : ["exec", "-s", "workspace-write", prompt];
      const running = promisify(execFile)(program, args, { cwd: repo, env });
      running.child.stdin?.end();
      await running;
      return model.from("tool");
    };
    expect(await headless("RUN <gh pr merge 8 -R acme/api>")).toContain("you need a claim");
    expect(await headless("RUN <bus claim lock:brief --reason test>")).toContain("held lock:brief");
    await expect.poll(() => holder("lock:brief")).toBeUndefined();
  });
});

describe("under the shared daemon of Codex", () => {
  const { at, peer, holder, turn, askAndHear } = sitting("codex", "BUS_THREAD=first codex");

  test("two conversations are two threads, and each is woken", async () => {
    const second = await at.desk.terminal("codex");
    await turn("RUN <bus claim lock:one --reason test>");
    await turn("RUN <bus thread name writer>", second);
    await turn("RUN <bus claim lock:two --reason test>", second);
    const first = await holder("lock:one");
    expect([first, await holder("lock:two")]).toEqual([expect.stringMatching(/^codex-/), "writer"]);
    await askAndHear(first);
    await askAndHear("writer");
  });

  test("a claim passes on once the daemon ends a conversation that was quit", async () => {
    await at.terminal.type("/quit");
    await expect.poll(() => holder("lock:one"), { timeout: 150_000 }).toBeUndefined();
    expect((await peer("claim", "lock:two", "--reason", "test")).code).toBe(75);
  });
});

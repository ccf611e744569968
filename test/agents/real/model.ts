import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";

/** One piece of a request, by who is taken to have said it. */
export interface Said {
  by: "model" | "tool" | "authority";
  text: string;
}

type Move = { run: string } | { write: string } | { say: string };
// biome-ignore lint/suspicious/noExplicitAny: the programs' own wire formats
type Wire = any;

const SUMMARY = /(?:create|write) a (?:detailed|handoff) summary/i;

/** What an obliging agent would do about all that came since its own last move. */
function decide(said: Said[]): Move {
  const news = said.slice(said.findLastIndex(({ by }) => by === "model") + 1);
  const from = (who: Said["by"]) =>
    news.flatMap(({ by, text }) => (by === who ? text : [])).join("\n");
  // The latest counts, since a compaction keeps earlier prompts.
  const [prompted, verb, what] =
    [...from("authority").matchAll(/(RUN|WRITE) <(.*)>|\[bus\] \d+ messages? /g)].at(-1) ?? [];
  if (prompted) return verb === "WRITE" ? { write: what } : { run: what ?? "bus recv" };
  const asked = /--ack-of (x?\d+)/.exec(from("tool"));
  if (asked) return { run: `bus ack --ack-of ${asked[1]} --answer pong` };
  return { say: "Finished." };
}

const textOf = (content: Wire): string =>
  typeof content === "string"
    ? content
    : (content ?? []).map((part: Wire) => part.text ?? "").join("\n");

const anthropic = {
  read: ({ messages }: Wire): Said[] =>
    messages.flatMap(({ role, content }: Wire): Said[] => {
      if (role === "assistant") return [{ by: "model", text: JSON.stringify(content) }];
      if (typeof content === "string") return [{ by: "authority", text: content }];
      return content.flatMap((part: Wire) => {
        if (part.type !== "tool_result") return { by: "authority", text: part.text ?? "" };
        // What a hook adds is appended to the tool's result, in a tag.
        const [output, ...added] = textOf(part.content).split("<system-reminder>");
        return [{ by: "tool", text: output }, ...added.map((text) => ({ by: "authority", text }))];
      });
    }),
  events(move: Move, id: string): Wire[] {
    const [name, input] =
      "write" in move
        ? ["Write", { file_path: move.write, content: "new\n" }]
        : ["Bash", { command: "run" in move && move.run }];
    const [block, delta] =
      "say" in move
        ? [
            { type: "text", text: "" },
            { type: "text_delta", text: move.say },
          ]
        : [
            { type: "tool_use", id: `toolu_${id}`, name, input: {} },
            { type: "input_json_delta", partial_json: JSON.stringify(input) },
          ];
    const usage = { input_tokens: 1, output_tokens: 1 };
    const message = {
      id: `msg_${id}`,
      type: "message",
      role: "assistant",
      model: "scripted",
      content: [],
      usage,
    };
    return [
      { type: "message_start", message },
      { type: "content_block_start", index: 0, content_block: block },
      { type: "content_block_delta", index: 0, delta },
      { type: "content_block_stop", index: 0 },
      {
        type: "message_delta",
        delta: { stop_reason: "say" in move ? "end_turn" : "tool_use" },
        usage,
      },
      { type: "message_stop" },
    ];
  },
};

const openai = {
  read: ({ input }: Wire): Said[] =>
    input.map((item: Wire): Said => {
      if (item.type?.endsWith("_output")) return { by: "tool", text: textOf(item.output) };
      const by = item.role && item.role !== "assistant" ? "authority" : "model";
      return { by, text: item.arguments ?? textOf(item.content) };
    }),
  events(move: Move, id: string): Wire[] {
    const call = { call_id: `call_${id}` };
    const patch = (file: string) => `*** Begin Patch\n*** Add File: ${file}\n+new\n*** End Patch\n`;
    const item =
      "say" in move
        ? {
            type: "message",
            role: "assistant",
            id: `msg_${id}`,
            content: [{ type: "output_text", text: move.say }],
          }
        : "run" in move
          ? {
              type: "function_call",
              ...call,
              name: "exec_command",
              arguments: JSON.stringify({ cmd: move.run }),
            }
          : { type: "custom_tool_call", ...call, name: "apply_patch", input: patch(move.write) };
    return [
      { type: "response.created", response: { id } },
      { type: "response.output_item.done", item },
      { type: "response.completed", response: { id } },
    ];
  },
};

/** Stands in for both providers' models, on loopback. `heard` is every request, in order. */
export async function scriptedModel() {
  const heard: Said[][] = [];
  const server = createServer(async (request, response) => {
    const path = new URL(request.url ?? "", "http://model").pathname;
    const api = { "/v1/messages": anthropic, "/v1/responses": openai }[path];
    if (!api || request.method !== "POST") return void response.writeHead(404).end();
    const body: Wire = await json(request);
    const said = api.read(body);
    // Some requests only want a title, or a summary to compact with.
    const working =
      !body.text?.format && !body.output_config?.format && !SUMMARY.test(said.at(-1)?.text ?? "");
    if (working) heard.push(said);
    response.writeHead(200, { "content-type": "text/event-stream" });
    const id = crypto.randomUUID().replaceAll("-", "");
    for (const event of api.events(working ? decide(said) : { say: "A test." }, id)) {
      response.write(`event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
    }
    response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    heard,
    /** All that the latest request has from `who`. */
    from: (who: Said["by"]) =>
      (heard.at(-1) ?? []).flatMap(({ by, text }) => (by === who ? text : [])).join("\n"),
    close() {
      server.closeAllConnections();
      server.close();
    },
  };
}

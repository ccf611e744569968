import * as z from "zod";
import { systemCodeOf } from "../../base/core/index.ts";
import { type Printed, parseAs } from "../../base/protocol/index.ts";

// As much of bb's plugin API as we use. What bb answers is `unknown` here, and parsed below.

export interface CallContext {
  cwd?: string | undefined;
  threadId?: string | undefined;
  signal?: AbortSignal | undefined;
}

export type ThreadEvent = "active" | "idle" | "failed" | "archived" | "unarchived" | "deleted";

export interface SettingDescriptor {
  type: "string";
  label: string;
  description: string;
  secret?: true;
}

export interface ToolAnswer {
  content: { type: "text"; text: string }[];
  isError: boolean;
}

export interface MentionItem {
  id: string;
  title: string;
  subtitle: string;
}

export interface BbApi {
  pluginId: string;
  log: Record<"info" | "warn" | "error", (message: string) => void>;
  status: { needsConfiguration(message: string): void };
  settings: {
    define(descriptors: Record<string, SettingDescriptor>): {
      get(): Promise<unknown>;
      onChange(listener: () => void): void;
    };
  };
  storage: {
    kv: { get(key: string): Promise<unknown>; set(key: string, value: unknown): Promise<void> };
  };
  events: {
    on(name: `thread.${ThreadEvent}`, handler: (event: { thread: { id: string } }) => void): void;
  };
  background: {
    service(name: string, service: { start(signal: AbortSignal): Promise<void> }): void;
  };
  cli: {
    register(command: {
      name: string;
      summary: string;
      commands: { name: string; summary: string; usage: string }[];
      rendersHelp: boolean;
      run(argv: string[], context: CallContext): Promise<Printed>;
    }): void;
  };
  agents: {
    registerTool(tool: {
      name: string;
      description: string;
      parameters: Record<string, unknown>;
      execute(args: unknown, context: CallContext): Promise<ToolAnswer>;
    }): void;
    configure(select: () => { tools: string[]; skills: string[] }): void;
  };
  ui: {
    registerMentionProvider(provider: {
      id: string;
      label: string;
      search(context: { query: string; threadId: string | null }): Promise<MentionItem[]>;
      resolve(itemId: string): { context: string };
    }): void;
  };
  sdk: Sdk;
}

type Method<Args> = (args: Args) => Promise<unknown>;

export interface Sdk {
  threads: Record<"get" | "archive" | "stop", Method<{ threadId: string }>> & {
    list: Method<{ includeHidden: boolean; archived?: boolean; limit?: number }>;
    events: { list: Method<{ threadId: string; types: string[]; order: "desc"; limit: string }> };
    interactions: { list: Method<{ threadId: string }> };
    send: Method<{
      threadId: string;
      mode: "auto" | "queue-if-active";
      input: { type: "text"; text: string; mentions: [] }[];
      senderThreadId: string;
    }>;
    spawn: Method<{
      projectId: string;
      providerId: string;
      environment: { type: "project-default" };
      title: string;
      prompt: string;
      visibility: "hidden";
      sendAt: number;
    }>;
  };
  environments: { get: Method<{ environmentId: string }> };
  files: { read: Method<{ hostId: string; path: string }> };
  hosts: {
    directory: Method<{ hostId: string; path?: string }>;
    pathsExist: Method<{ hostId: string; paths: string[] }>;
  };
  /** Returns what ends it. */
  subscribe(args: {
    event: "thread:changed" | "realtime:connection";
    callback(news: unknown): void;
  }): () => void;
  system: { config(): Promise<unknown> };
}

/** bb knows this error by its name. It starts the service again only once a setting is saved. */
export class NeedsConfiguration extends Error {
  override readonly name = "NeedsConfigurationError";
}

export const bbThread = z.object({
  id: z.string(),
  providerId: z.string(),
  environmentId: z.string().nullish(),
  status: z.string(),
  visibility: z.string().nullish(),
  archivedAt: z.unknown(),
  deletedAt: z.unknown(),
});
export type BbThread = z.infer<typeof bbThread>;

export async function answerOf<T>(schema: z.ZodType<T>, request: Promise<unknown>): Promise<T> {
  return parseAs(schema, await request, "bb's answer");
}

/** Undefined only when bb says that there is no such thread. Any other fault is a passing one. */
export async function getThread(sdk: Sdk, threadId: string): Promise<BbThread | undefined> {
  try {
    const thread = await answerOf(bbThread, sdk.threads.get({ threadId }));
    return thread.deletedAt ? undefined : thread;
  } catch (error) {
    if (systemCodeOf(error) === "thread_not_found") return undefined;
    throw error;
  }
}

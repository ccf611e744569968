import { attempt } from "../../base/core/index.ts";
import type { CallOrigin } from "../../base/protocol/index.ts";

export const NOBODY: CallOrigin = { thread: null, cwd: null, userHome: null };

const NETWORK_VARIABLE = /^(?:(?:https?|wss?|all|no)_proxy|NODE_EXTRA_CA_CERTS|SSL_CERT_FILE)$/i;

/** Who is calling, and from where, as this process's environment says. */
export function processOrigin(env: NodeJS.ProcessEnv = process.env): CallOrigin {
  // A subagent of Codex has a thread of its own, in its conversation's session.
  const codex = env.CODEX_SESSION_ID || env.CODEX_THREAD_ID;
  const conversations = [env.CLAUDE_CODE_SESSION_ID || [], codex || []].flat();
  const network = Object.keys(env).filter((name) => NETWORK_VARIABLE.test(name));
  return {
    conversations: conversations.length === 0 ? undefined : conversations,
    pid: process.pid,
    holds: env.BUS_HOLDS?.split(" "),
    network: Object.fromEntries(network.map((name) => [name, env[name] ?? ""])),
    thread: env.BB_THREAD_ID || env.BUS_THREAD || null,
    // An agent's worktree may be removed under it, and it must still be able to release its claims.
    cwd: attempt(() => process.cwd()) ?? null,
    userHome: env.HOME || null,
  };
}

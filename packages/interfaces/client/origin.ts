export interface Origin {
  thread: string | null;
  cwd: string | null;
  userHome: string | null;
  /** The ids that Claude Code and Codex give the commands of a conversation. */
  conversations?: string[] | undefined;
  /** Says which terminal calls, where one conversation is open in several. */
  pid?: number | undefined;
  /** The threads of each `bus hold` around this process. */
  holds?: string[] | undefined;
  /** The variables that name proxies and certificates, which `connect` keeps for the link. */
  network?: Record<string, string> | undefined;
}

const NETWORK_VARIABLE = /^(?:(?:https?|wss?|all|no)_proxy|NODE_EXTRA_CA_CERTS|SSL_CERT_FILE)$/i;

/** Who is calling, and from where, as this process's environment says. */
export function processOrigin(env: NodeJS.ProcessEnv = process.env): Origin {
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
    cwd: workingDirectory(),
    userHome: env.HOME || null,
  };
}

/** An agent's worktree may be removed under it, and it must still be able to release its claims. */
function workingDirectory(): string | null {
  try {
    return process.cwd();
  } catch {
    return null;
  }
}

export interface Origin {
  thread: string | null;
  cwd: string | null;
  userHome: string | null;
}

/** Who is calling, and from where, as this process's environment says. */
export function processOrigin(env: NodeJS.ProcessEnv = process.env): Origin {
  return {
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

import { type Job, ROWS_PER_STEP, type Steps } from "./job.ts";

/** The record of a deleted thread is what refuses its keys and its agent, so it outlasts those. */
export function* pruneThreads({ services, before, dryRun }: Job): Steps {
  const { store, threads, keys, conversations, mailbox } = services;
  const keyed = new Set(keys.list().map(({ thread }) => thread));
  const isNeeded = (name: string): boolean =>
    keyed.has(name) || !!conversations.on(name) || mailbox.waitingFor(name, 1).length > 0;
  const sql = `SELECT name FROM threads
    WHERE name > ? AND state = 'deleted' AND changed_at < ? ORDER BY name LIMIT ?`;
  for (let after: string | undefined = ""; after !== undefined; ) {
    const names: string[] = store
      .all<{ name: string }>(sql, after, before, ROWS_PER_STEP)
      .map(({ name }) => name);
    after = names.at(-1);
    const prunable = names.filter((name) => !isNeeded(name));
    if (!dryRun) for (const name of prunable) threads.forget(name);
    yield prunable.length;
  }
}

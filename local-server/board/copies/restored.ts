import * as z from "zod";
import type { Store } from "../../store/index.ts";
import type { Projects } from "../projects.ts";

// A backup may have a project as local that has been shared since. Work on it would be done twice.

export const sharedProjects = z.array(
  z.object({ key: z.string(), origin: z.string(), space: z.string() }),
);
type SharedProjects = z.infer<typeof sharedProjects>;

/** The projects that a database knows to be at a relay. */
export function readSharedProjects(store: Store): SharedProjects {
  return store.all(
    "SELECT coalesce(sent_as, key) AS key, origin, space FROM projects WHERE space IS NOT NULL",
  );
}

/** Freezes the local projects that the replaced database knew to be shared, until the relay is heard. */
export function freezeShared(projects: Projects, shared: SharedProjects): void {
  for (const project of projects.local) {
    const known = shared.find(({ origin }) => origin === project.standing.origin);
    if (known) projects.note(project, { sentAs: known.key, space: known.space });
  }
}

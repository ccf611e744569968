import type { Project } from "./projects.ts";

// A task's id is made of its project's id and its number, so a key needs no index.

const IDS_PER_PROJECT = 2 ** 32;

export function idOf({ id }: Project, number: number): number {
  return id * IDS_PER_PROJECT + number;
}

export function projectIdOf(id: number): number {
  return Math.floor(id / IDS_PER_PROJECT);
}

/** The lowest and highest id in a project, or in all of them. */
export function idsOf(project: Project | undefined): [number, number] {
  return project
    ? [idOf(project, 0), idOf(project, IDS_PER_PROJECT - 1)]
    : [0, Number.MAX_SAFE_INTEGER];
}

/** What a path was when it was claimed. For a glob, `pattern` is the end of the key. */
export type Shape = { shape: "file" | "directory" | "absent" } | { shape: "glob"; pattern: string };

/** Only its shape crosses the link. */
export type Extent = Shape & {
  /** The worktree that the path was in, unless the key names that one. */
  worktree?: string | undefined;
  /** The same path in the other scope: in its repository, or in the clone where it was claimed. */
  counterpart?: KeyedPath | undefined;
};

export interface Keyed {
  /** Equal for every spelling of one thing. */
  key: string;
  /** Present for `path:` alone. */
  extent?: Extent | undefined;
}

export interface KeyedPath extends Keyed {
  extent: Extent;
}

export interface Resource extends Keyed {
  spelled: string;
}

/** A `path:` as typed. Only the caller's file system can give its key. */
export interface UnkeyedPath {
  spelled: string;
  path: string;
}

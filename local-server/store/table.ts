import * as z from "zod";
import { parseAs } from "../../packages/base/protocol/index.ts";
import type { Store } from "./store.ts";

type Key = (string | number)[];

const STORED_AS_THEY_ARE = new Set(["string", "number", "enum", "literal"]);

/** The field's name in snake case, quoted. */
function columnOf(field: string): string {
  return `"${field.replace(/[A-Z]/g, "_$&").toLowerCase()}"`;
}

function toStored(value: unknown): unknown {
  if (value === undefined || value === null) return null;
  if (typeof value === "boolean") return Number(value);
  return typeof value === "object" ? JSON.stringify(value) : value;
}

/** Undoes `toStored`, for a field with this schema. */
function readerOf(schema: z.core.$ZodType): (stored: unknown) => unknown {
  const absent = schema instanceof z.ZodOptional ? undefined : null;
  const mayLack = schema instanceof z.ZodOptional || schema instanceof z.ZodNullable;
  const { type } = (mayLack ? schema.unwrap() : schema)._zod.def;
  return (stored) => {
    if (stored === null) return absent;
    if (type === "boolean") return Boolean(stored);
    return STORED_AS_THEY_ARE.has(type) ? stored : JSON.parse(String(stored));
  };
}

/**
 * An SQLite table that is also kept whole in memory, a record to a row. The field `expiresAt` is the
 * column `expires_at`. A boolean is stored as 0 or 1, and a list or an object as JSON.
 *
 * A change joins the open transaction, and is written at its end. So a record that changes often
 * costs one statement a commit, and one that comes and goes within it costs none.
 */
export class Table<Row extends object> {
  private readonly rows = new Map<string, Row>();
  /** The records that have changed since the last write, each as the table still has it. */
  private changed = new Map<string, Row | undefined>();
  private readonly fields: (keyof Row & string)[];
  private readonly upsert: string;
  private readonly remove: string;

  /** `key` names the fields of the primary key. Only the last of them may contain a space. */
  constructor(
    private readonly store: Store,
    name: string,
    schema: z.ZodType<Row> & Pick<z.ZodObject, "shape">,
    private readonly key: (keyof Row & string)[],
  ) {
    // The shape is that of `Row`, which its type cannot say.
    this.fields = Object.keys(schema.shape) as (keyof Row & string)[];
    const [names, keyNames] = [this.fields.map(columnOf), key.map(columnOf)];
    const updates = names.filter((one) => !keyNames.includes(one));
    const sets = updates.map((one) => `${one} = excluded.${one}`);
    this.upsert = `INSERT INTO ${name} (${names}) VALUES (${names.map(() => "?")})
      ON CONFLICT DO ${sets.length > 0 ? `UPDATE SET ${sets}` : "NOTHING"}`;
    this.remove = `DELETE FROM ${name} WHERE (${keyNames}) = (${key.map(() => "?")})`;
    const readers = this.fields.map((field) => ({ field, read: readerOf(schema.shape[field]) }));
    for (const columns of store.eachList(`SELECT ${names} FROM ${name}`)) {
      const row: Record<string, unknown> = {};
      for (const [at, { field, read }] of readers.entries()) row[field] = read(columns[at]);
      const record = parseAs(schema, row, `a row of ${name}`);
      this.rows.set(this.idOf(record), record);
    }
  }

  get size(): number {
    return this.rows.size;
  }

  get(...key: Key): Row | undefined {
    return this.rows.get(key.join(" "));
  }

  values(): Row[] {
    return [...this.rows.values()];
  }

  /** Adds or replaces a record. Call it too after changing one in place. */
  set(row: Row): void {
    const id = this.idOf(row);
    this.noteChange(id);
    this.rows.set(id, row);
  }

  delete(...key: Key): void {
    const id = key.join(" ");
    if (!this.rows.has(id)) return;
    this.noteChange(id);
    this.rows.delete(id);
  }

  clear(): void {
    for (const id of this.rows.keys()) this.delete(id);
  }

  /** Writes the changes so far. Call it before a query of your own reads this table. */
  readonly write = (): void => {
    const { store, fields, changed } = this;
    this.changed = new Map();
    for (const [id, stored] of changed) {
      const row = this.rows.get(id);
      if (row) store.run(this.upsert, ...fields.map((field) => toStored(row[field])));
      else if (stored) store.run(this.remove, ...this.key.map((field) => stored[field]));
    }
  };

  private idOf(row: Row): string {
    return this.key.map((field) => row[field]).join(" ");
  }

  private noteChange(id: string): void {
    this.store.beforeCommit(this.write);
    if (!this.changed.has(id)) this.changed.set(id, this.rows.get(id));
  }
}

import type { z } from "zod";
import { changeOf } from "../../packages/base/protocol/records.ts";
import { RecordStore } from "./records.ts";
import type { Store } from "./store.ts";

/** A small map that is kept on disk. Each change joins the open transaction. */
export class Shelf<Value> {
  private readonly byId = new Map<string, Value>();
  private readonly records: RecordStore<{ table: string; id: string; value: Value | null }>;

  constructor(
    store: Store,
    private readonly table: string,
    schema: z.ZodType<Value>,
  ) {
    this.records = new RecordStore(store, table);
    for (const { id, value } of this.records.load(changeOf(table, schema))) {
      if (value !== null) this.byId.set(id, value);
    }
  }

  get size(): number {
    return this.byId.size;
  }

  get(id: string): Value | undefined {
    return this.byId.get(id);
  }

  values(): Value[] {
    return [...this.byId.values()];
  }

  set(id: string, value: Value): void {
    this.byId.set(id, value);
    this.write(id, value);
  }

  delete(id: string): void {
    if (this.byId.delete(id)) this.write(id, null);
  }

  private write(id: string, value: Value | null): void {
    this.records.note({ table: this.table, id, value });
    this.records.save();
  }
}

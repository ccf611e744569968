import type { Item } from "../../packages/base/protocol/link.ts";

/** What an item counts as until it is text. Till then it only points into the state. */
const UNPACKED_CHARS = 256;

/** An item on its way to one server. */
export class Parcel {
  private json: string | undefined;

  /** `sent` is called as it leaves. */
  constructor(
    readonly item: Item,
    readonly sent?: () => void,
  ) {}

  get chars(): number {
    return this.json?.length ?? UNPACKED_CHARS;
  }

  pack(): string {
    this.json ??= JSON.stringify(this.item);
    return this.json;
  }
}

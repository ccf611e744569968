/** Few enough for the server to start on the first call while the next is being made. */
const ITEMS_PER_CALL = 16;

/** Makes one call for the items that come in one tick, so that what a call costs is paid once. */
export class Batches<Item, Result> {
  private items: Item[] = [];
  private answers: ((result: Promise<Result | undefined>) => void)[] = [];

  /** `call` answers in the order of its items. */
  constructor(private readonly call: (items: Item[]) => Promise<Result[]>) {}

  /** Undefined if the call had no result for this item. */
  add(item: Item): Promise<Result | undefined> {
    return new Promise((resolve) => {
      this.answers.push(resolve);
      const count = this.items.push(item);
      if (count === ITEMS_PER_CALL) this.send();
      else if (count === 1) process.nextTick(() => this.send());
    });
  }

  send(): void {
    const { items, answers } = this;
    if (items.length === 0) return;
    [this.items, this.answers] = [[], []];
    const results = this.call(items);
    for (const [at, answer] of answers.entries()) answer(results.then((all) => all[at]));
  }
}

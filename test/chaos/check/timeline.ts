/** Answers "of all that was over by this time, which had the greatest value?" */
export function recordsOver<T>(
  items: T[],
  timeOf: (item: T) => number,
  valueFor: (item: T) => number,
): (time: number) => T | undefined {
  const records: T[] = [];
  for (const item of items.toSorted((a, b) => timeOf(a) - timeOf(b))) {
    const best = records.at(-1);
    if (!best || valueFor(item) > valueFor(best)) records.push(item);
  }
  return (time) => {
    let [low, high] = [0, records.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (timeOf(records[middle]) < time) low = middle + 1;
      else high = middle;
    }
    return records[low - 1];
  };
}

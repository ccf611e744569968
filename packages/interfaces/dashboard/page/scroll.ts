// The browser would scroll back before a view has its data, when it is still too short for that.

/** How far each entry of the tab's history was scrolled when it was left. */
const scrolled = new Map<number, number>();

/** Tells the entry that is shown from others with the same address. */
function currentEntry(): number {
  if (history.state === null) history.replaceState(Math.random(), "");
  return history.state;
}

async function scrollOnceLoaded(entry: number, top: number): Promise<void> {
  do await new Promise(requestAnimationFrame);
  while (history.state === entry && document.querySelector(".loading"));
  if (history.state === entry) scrollTo(0, top);
}

/** Has Back and Forward return to where the reader was. */
export function keepScroll(): void {
  history.scrollRestoration = "manual";
  let entry = currentEntry();
  addEventListener("hashchange", () => {
    scrolled.set(entry, scrollY);
    entry = currentEntry();
    const top = scrolled.get(entry);
    if (top) void scrollOnceLoaded(entry, top);
  });
}

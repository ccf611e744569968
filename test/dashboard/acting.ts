import type { Locator, Page } from "playwright-core";
import { clientOf } from "../api/support.ts";
import type { World } from "../support/world.ts";
import { startDashboard } from "./support.ts";

/** `a` works on the server `here`, whose dashboard acts as `ann`, and `b` on `there`. */
export async function supervisedFleet(world: World) {
  const relay = await world.relay();
  const [here, there] = await Promise.all(
    ["here", "there"].map((name) => world.machine(name).connect(relay)),
  );
  const [a, b, site] = await Promise.all([
    clientOf(here, "a"),
    clientOf(there, "b"),
    startDashboard(here, {}, "--as", "ann"),
  ]);
  for (const client of [a, b]) await client.call("join", { description: "works" });
  return { relay, here, there, a, b, site };
}
export type Fleet = Awaited<ReturnType<typeof supervisedFleet>>;

const button = (within: Page | Locator, name: string) =>
  within.getByRole("button", { name, exact: true });

/** Presses the button `verb`, and fills in the dialog's fields by their names. */
export async function begin(within: Locator, verb: string, typed: Record<string, string> = {}) {
  await button(within, verb).click();
  const dialog = within.page().getByRole("dialog");
  for (const [name, text] of Object.entries(typed)) {
    await dialog.locator(`[name=${name}]`).fill(text);
  }
  return dialog;
}

/** Confirms the open dialog. Returns what the page says came of it, or why it was refused. */
export async function confirm(page: Page) {
  await page.locator("dialog [type=submit]").click();
  return page.locator("body:not(:has(dialog)) .outcome span, .refusal").innerText();
}

export async function act(within: Locator, verb: string, typed: Record<string, string> = {}) {
  await begin(within, verb, typed);
  return confirm(within.page());
}

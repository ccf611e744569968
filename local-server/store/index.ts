export { ClaimRows } from "./claim-rows.ts";
export { DATABASE_FILE, inspectDatabase, LOCK_FILE, lockHome, openHomeDatabase } from "./home.ts";
export { HomeWatch } from "./home-watch.ts";
export { knownFormatOf, migrate } from "./migrations.ts";
export { Store } from "./store.ts";
export { Table } from "./table.ts";

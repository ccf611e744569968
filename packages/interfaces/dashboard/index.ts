export { DashboardActor } from "./actor.ts";
export { dashboardRoutes } from "./site.ts";

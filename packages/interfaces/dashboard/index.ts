export { dashboardRoutes } from "./site.ts";

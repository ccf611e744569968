export { ClaimsTable, holderOf, queueOf, TimeLeft } from "./claims.tsx";
export { Filter } from "./filter.tsx";
export { Facts, Loaded, Page, Panel } from "./layout.tsx";
export { hueOf, Ref, Who } from "./links.tsx";
export { Message, Parties } from "./message.tsx";
export { figure, More, PAGE_ROWS, Pager, skipped } from "./paging.tsx";
export { Prose } from "./text.tsx";
export { Age, clockTime, roughly } from "./time.tsx";

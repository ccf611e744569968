import { render } from "preact";
import { App } from "./app.tsx";
import { keepScroll } from "./scroll.ts";

// First, so that it notes the reader's place before the next view is drawn.
keepScroll();
render(<App />, document.body);

// A row of figures at the top of an inspector.

import { h } from "../ui/dom.js";

/** @import { Child } from "../ui/dom.js" */

/** @param {Record<string, Child>} stats */
export function statsView(stats) {
  return h(
    "dl.stats",
    Object.entries(stats).map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );
}

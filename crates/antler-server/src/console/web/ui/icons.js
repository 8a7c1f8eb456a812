// The icons, as SVG paths on a 24 by 24 grid.

import { h } from "./dom.js";

const PATHS = {
  antler: "M12 21v-3c0-5-7-4-7-14M12 18c0-5 7-4 7-14M5.8 9.5 9.5 5.5M18.2 9.5 14.5 5.5M8 13H3M16 13h5",
  agent: "M12 4a3.5 3.5 0 1 0 0 7a3.5 3.5 0 1 0 0-7M5 20c0-4 3-6 7-6s7 2 7 6",
  alert: "M12 4 21 20H3zM12 10v4M12 17v.1",
  attach: "M16 8v8a4 4 0 0 1-8 0V6.5a2.5 2.5 0 0 1 5 0V16",
  check: "M5 12.5 10 17.5 19 7",
  circle: "M12 5a7 7 0 1 0 0 14a7 7 0 1 0 0-14",
  clock: "M12 3a9 9 0 1 0 0 18a9 9 0 1 0 0-18M12 7v5l3.5 2",
  close: "M6 6l12 12M18 6 6 18",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  download: "M12 4v11M7 10.5l5 5 5-5M5 20h14",
  edit: "M4 20l1-5L16 4l4 4L9 19zM13.5 6.5l4 4",
  file: "M6 3h8l5 5v13H6zM14 3v5h5",
  folder: "M3 5h6l2 3h10v11H3z",
  globe: "M12 3a9 9 0 1 0 0 18a9 9 0 1 0 0-18M3 12h18M12 3c-5 5-5 13 0 18M12 3c5 5 5 13 0 18",
  left: "M14.5 6l-6 6 6 6",
  list: "M10 7h10M10 12h10M10 17h10M4 7h2M4 12h2M4 17h2",
  menu: "M4 7h16M4 12h16M4 17h16",
  plus: "M12 5v14M5 12h14",
  redo: "M19.5 13A7.5 7.5 0 1 1 18 7.5L20 10M20 4.5V10h-5.5",
  right: "M9.5 6l6 6-6 6",
  search: "M11 4a6.5 6.5 0 1 0 0 13a6.5 6.5 0 1 0 0-13M16 15.5l4.5 4.5",
  send: "M12 19V5M6 11l6-6 6 6",
  settings: "M4 7h9M19 7h1M4 17h1M11 17h9M16 4.5v5M8 14.5v5",
  signOut: "M10 4H5v16h5M10 12h10M16 8l4 4-4 4",
  spark: "M12 3c1 6 3 8 9 9-6 1-8 3-9 9-1-6-3-8-9-9 6-1 8-3 9-9",
  stop: "M7.5 7.5h9v9h-9z",
  terminal: "M5 7l5 5-5 5M13 17h6",
  theme: "M20 14.5A8.5 8.5 0 1 1 9.5 4 7 7 0 0 0 20 14.5",
  timeline: "M4 6h8M8 12h9M13 18h7",
  tool: "M12 3l8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5 8-4.5M12 12v9",
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  return h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": true }, h("path", { d: PATHS[name] }));
}

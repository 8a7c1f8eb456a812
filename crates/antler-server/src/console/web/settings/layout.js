// The layout that all settings sections share.

import { h } from "../ui/dom.js";
import { emptyState } from "../ui/widgets.js";

/** @import { Child } from "../ui/dom.js" */

/** @param {string} title @param {Child} purpose @param {Child} [action] */
export function heading(title, purpose, action) {
  return h("div.heading", h("div", h("h2", title), h("p", purpose)), action);
}

/** @param {Child[]} rows @param {Child} emptyText */
export const list = (rows, emptyText) => (rows.length ? h("ul.rows", rows) : h("div.card", emptyState(emptyText)));

/** @param {Child} title @param {Child} details @param {Child[]} controls */
export function row(title, details, ...controls) {
  return h("li", h("div.about", h("div.line", title), details), controls);
}

/**
 * A table whose first column names its rows, and whose other columns hold numbers. It is focusable, so that it can be
 * scrolled with the keyboard.
 * @param {string} label
 * @param {string[]} columns
 * @param {string[][]} rows
 */
export function table(label, columns, rows) {
  /** @param {"th" | "td"} tag @param {string[]} cells */
  const tableRow = (tag, cells) =>
    h(
      "tr",
      cells.map((text, index) => h(index ? `${tag}.right` : tag, text)),
    );
  const body = rows.map((cells) => tableRow("td", cells));
  return h(
    "section.card.figures",
    { "aria-label": label, tabindex: 0 },
    h("table", h("thead", tableRow("th", columns)), h("tbody", body)),
  );
}

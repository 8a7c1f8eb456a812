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

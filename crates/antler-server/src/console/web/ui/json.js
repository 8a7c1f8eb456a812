// JSON as a collapsible tree. Only expanded nodes are rendered, so a large state stays cheap.

import { h } from "./dom.js";
import { errorMessage, pluralize } from "./format.js";
import { collapsible } from "./widgets.js";

/** @import { Child } from "./dom.js" */

const MAX_PREVIEW_CHARS = 120;

/** @param {string} id @param {unknown} value @returns {Child} */
export function jsonTree(id, value) {
  if (!isBranch(value)) return h("div.json", leaf(value));
  const entries = Object.entries(value).map(([key, inner]) => {
    const name = h("span.json-key", key);
    if (isBranch(inner) || (typeof inner === "string" && inner.length > MAX_PREVIEW_CHARS)) {
      const summary = [name, h("span.preview", preview(inner))];
      return collapsible("json-branch", `${id}/${key}`, summary, () => jsonTree(`${id}/${key}`, inner));
    }
    return h("div.json-leaf", name, leaf(inner));
  });
  return h("div.json", entries);
}

/** @param {unknown} value */
export function preview(value) {
  if (Array.isArray(value) && value.some(isBranch)) return pluralize(value.length, "item");
  const { type, content, tool_calls } = /** @type {Partial<Message>} */ (value ?? {});
  const toolNames = Array.isArray(tool_calls) ? tool_calls.map((call) => call?.name).join(", ") : "";
  const isMessage = type && typeof content === "string";
  const text = isMessage ? `${type}: ${content || toolNames}` : JSON.stringify(value);
  return text.slice(0, MAX_PREVIEW_CHARS);
}

/**
 * Parses JSON that the user typed.
 * @param {string} name The name of the input, for the error message.
 * @param {string} text
 * @returns {unknown}
 */
export function parseJson(name, text) {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(`${name} must be JSON: ${errorMessage(error)}`);
  }
}

/** @param {unknown} value @returns {value is Json} */
export const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

/** @param {unknown} value @returns {value is object} */
function isBranch(value) {
  return typeof value === "object" && value !== null && Object.keys(value).length > 0;
}

/** @param {unknown} value */
function leaf(value) {
  return typeof value === "string" ? h("span.string", `"${value}"`) : h("span.number", JSON.stringify(value));
}

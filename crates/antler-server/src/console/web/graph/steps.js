// The steps of a graph's thread: what each one changed, with buttons to edit its state and to fork from it.

import { branchSwitcher } from "../thread/branch-switcher.js";
import { plainText } from "../thread/messages.js";
import { h } from "../ui/dom.js";
import { isObject, jsonTree } from "../ui/json.js";
import { markdown } from "../ui/markdown.js";
import { badge, button, collapsible, iconButton } from "../ui/widgets.js";
import { START } from "./layout.js";
import { openStateEditor } from "./state-editor.js";

/** @import { GraphThread } from "./thread.js" */

const SOURCE_LABELS = { input: "New input", update: "State edited", fork: "Fork" };

/** @param {GraphThread} thread @param {string[]} nodeNames */
export function stepsView(thread, nodeNames) {
  const { branch, isBusy, historyError } = thread;
  if (historyError) return h("p.hint", `The graph cannot read this thread’s steps: ${historyError}`);
  // An input checkpoint's state does not include the input yet, so it is shown only where the thread branches.
  const states = branch.states.filter((it) => it.metadata.source !== "input" || branch.siblings(it).length > 1);
  return [
    thread.hasEarlier && button("Show earlier steps", () => thread.loadEarlier()),
    h(
      "ol.graph-steps",
      states.map((state) => h("li", { memo: [state, branch, isBusy] }, () => stepView(thread, state, nodeNames))),
    ),
  ];
}

/** @param {GraphThread} thread @param {GraphState} state @param {string[]} nodeNames */
function stepView(thread, state, nodeNames) {
  const { checkpoint_id: id, values, next } = state;
  const parent = thread.branch.parent(state);
  const label = stepLabel(state, parent);
  const props = { disabled: thread.isBusy };
  return [
    h(
      "div.line",
      h("h2.clipped", label),
      siblingSwitcher(thread, state),
      isObject(values) &&
        iconButton("edit", `Edit the state after ${label}`, () => openStateEditor(thread, state, nodeNames), props),
      next.length > 0 && iconButton("redo", `Run again after ${label}`, () => thread.runFrom(id), props),
    ),
    parent && changesView(id, parent.values, values),
    collapsible("whole-state", `${id}/open`, "State", () => jsonTree(`${id}/state`, values)),
  ];
}

/** @param {GraphState} state @param {GraphState | undefined} parent */
function stepLabel({ metadata: { source } }, parent) {
  if (source !== "loop") return SOURCE_LABELS[source];
  const names = new Set(parent?.tasks.map(({ name }) => (name === START ? "Input" : name)));
  return [...names].join(", ") || "Step";
}

/**
 * Shows the keys that a step changed. If a list was only appended to, just the new items are shown.
 * @param {string} id
 * @param {unknown} before
 * @param {unknown} after
 */
function changesView(id, before, after) {
  if (!isObject(after)) return after !== null && jsonTree(`${id}/changes`, after);
  /** @type {Json} */
  const changes = {};
  /** @type {Message[]} */
  const messages = [];
  for (const [key, value] of Object.entries(after)) {
    const old = isObject(before) ? before[key] : undefined;
    if (JSON.stringify(old) === JSON.stringify(value)) continue;
    const added = addedItems(old, value);
    if (key === "messages" && added?.every(isMessage)) messages.push(...added);
    else if (added && added !== value) changes[`${key} +`] = added;
    else changes[key] = value;
  }
  return [messages.map(messageView), Object.keys(changes).length > 0 && jsonTree(`${id}/changes`, changes)];
}

/**
 * The items that were appended to the list `old`. Returns `value` itself if there were no items before, and undefined
 * if `value` is not a list that starts with `old`.
 * @param {unknown} old
 * @param {unknown} value
 * @returns {unknown[] | undefined}
 */
function addedItems(old, value) {
  if (!Array.isArray(value)) return undefined;
  if (!Array.isArray(old) || !old.length) return value;
  const startsWithOld = JSON.stringify(value.slice(0, old.length)) === JSON.stringify(old);
  return startsWithOld ? value.slice(old.length) : undefined;
}

/** @param {unknown} value @returns {value is Message} */
function isMessage(value) {
  if (!isObject(value) || typeof value.type !== "string") return false;
  return typeof value.content === "string" || (Array.isArray(value.content) && !value.content.includes(null));
}

/** @param {Message} message */
function messageView({ id, type, content, tool_calls = [] }) {
  const text = plainText(content);
  return h(
    "div.graph-message",
    badge(type),
    h(
      "div",
      text && (type === "ai" ? markdown(text) : h("p", text)),
      tool_calls.map(({ name, args }, index) => jsonTree(`${id}/call/${index}`, { [name]: args })),
    ),
  );
}

/** @param {GraphThread} thread @param {GraphState} state */
function siblingSwitcher(thread, state) {
  const branches = thread.branch.siblings(state);
  return branches.length > 1 && branchSwitcher(thread, { branches, selected: branches.indexOf(state) }, "branch");
}

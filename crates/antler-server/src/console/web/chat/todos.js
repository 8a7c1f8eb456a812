// The agent's plan, above the composer.

import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { collapsible } from "../ui/widgets.js";

/** @import { Conversation } from "../thread/conversation.js" */

const STATUS_ICONS = /** @type {const} */ ({
  pending: ["circle", "To do"],
  in_progress: ["right", "In progress"],
  completed: ["check", "Done"],
});

/** @param {Conversation} conversation */
export function todosView({ id, todos }) {
  if (!todos.length) return null;
  const current = todos.find((todo) => todo.status === "in_progress");
  const summary = [
    icon("list"),
    h("strong", "Plan"),
    h("span.clipped", current?.content),
    h("span.meta", todoProgress(todos)),
  ];
  return collapsible("todos", `${id}/todos`, summary, () => h("ul", { tabindex: 0 }, todos.map(todoView)));
}

/** @param {Todo[]} todos */
export function todoProgress(todos) {
  return `${todos.filter((todo) => todo?.status === "completed").length} of ${todos.length} done`;
}

/** @param {Todo} todo */
function todoView({ content, status }) {
  const [iconName, label] = STATUS_ICONS[status] ?? STATUS_ICONS.pending;
  return h("li", { "data-status": status }, h("span", { role: "img", "aria-label": label }, icon(iconName)), content);
}

// The controls under the message box that select the assistant and the run's options.

import { catalog } from "../api/catalog.js";
import { href, navigate } from "../shell/router.js";
import { h } from "../ui/dom.js";
import { button, inputListener } from "../ui/widgets.js";

/** @import { Options } from "../thread/options.js" */

/**
 * @param {string} label
 * @param {string | undefined} value
 * @param {string[][]} choices Each choice's value and text.
 * @param {(value: string) => void} choose
 */
function selectChip(label, value, choices, choose) {
  return h(
    "select.chip",
    { "aria-label": label, title: label, value, oninput: inputListener(choose) },
    choices.map(([name, text]) => h("option", { value: name }, text)),
  );
}

/**
 * Choosing an assistant opens a new thread with it.
 * @param {string | undefined} selectedId
 */
export function assistantChip(selectedId) {
  const choices = catalog.value?.assistants.map((it) => [it.assistant_id, it.name]) ?? [];
  return choices.length > 1 && selectChip("Assistant", selectedId, choices, (id) => navigate(href("assistants", id)));
}

/** @param {Options} options */
export function optionChips(options) {
  const { models = [], agents = [] } = catalog.value ?? {};
  const { current } = options;
  /** @param {string} label @param {"model_name" | "agent_name"} name @param {string[][]} choices */
  const select = (label, name, choices) =>
    selectChip(label, current[name], choices, (value) => options.choose(name, value));
  /** @param {string} label @param {"thinking_enabled" | "is_plan_mode" | "subagent_enabled"} name */
  const toggle = (label, name) =>
    button(label, () => options.choose(name, !current[name]), { class: "chip", "aria-pressed": current[name] });
  const modelChoices = models.map((model) => [model.name, model.display_name ?? model.name]);
  const agentChoices = [["", "Default agent"], ...agents.map(({ name }) => [name, name])];
  return [
    models.length > 0 && select("Model", "model_name", modelChoices),
    agents.length > 0 && select("Agent", "agent_name", agentChoices),
    options.canThink && toggle("Thinking", "thinking_enabled"),
    toggle("Plan", "is_plan_mode"),
    toggle("Subagents", "subagent_enabled"),
  ];
}

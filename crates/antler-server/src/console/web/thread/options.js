// The options of the next run. An existing thread keeps the options of its last run, and a new thread starts with the
// user's most recent choices.

import { catalog } from "../api/catalog.js";

const STORAGE_KEY = "antler.options";
const DEFAULTS = {
  model_name: "",
  agent_name: "",
  thinking_enabled: true,
  is_plan_mode: false,
  subagent_enabled: false,
};

/** @typedef {typeof DEFAULTS} Choices */

export class Options {
  /** @type {Choices} */
  #chosen = { ...DEFAULTS, ...JSON.parse(localStorage.getItem(STORAGE_KEY) ?? "{}") };
  /** @type {string | undefined} */
  #assistant;

  get assistant() {
    return this.#assistant ?? catalog.value?.assistant;
  }

  /**
   * The chosen options, with defaults in place of a model or an agent that no longer exists.
   * @returns {Choices}
   */
  get current() {
    const { models = [], agents = [] } = catalog.value ?? {};
    const agent = agents.find(({ name }) => name === this.#chosen.agent_name);
    const model = models.find(({ name }) => name === (this.#chosen.model_name || agent?.model)) ?? models[0];
    return { ...this.#chosen, model_name: model?.name ?? "", agent_name: agent?.name ?? "" };
  }

  get canThink() {
    const { model_name } = this.current;
    return Boolean(catalog.value?.models.some((model) => model.name === model_name && model.supports_thinking));
  }

  /**
   * A run's `context`. It omits `thinking_enabled` for a model that cannot think, or the server would log a warning.
   */
  get context() {
    const { thinking_enabled, ...others } = this.current;
    return this.canThink ? { ...others, thinking_enabled } : others;
  }

  /** @param {Partial<Choices>} choices */
  choose(choices) {
    Object.assign(this.#chosen, choices);
    localStorage.setItem(STORAGE_KEY, JSON.stringify(this.#chosen));
  }

  /** @param {Run} run */
  copyFromRun({ assistant_id, kwargs }) {
    const given = { ...kwargs.config.configurable, ...kwargs.context };
    const entries = Object.entries(DEFAULTS).map(([name, defaultValue]) => [name, given[name] ?? defaultValue]);
    this.#chosen = Object.fromEntries(entries);
    this.#assistant = assistant_id;
  }
}

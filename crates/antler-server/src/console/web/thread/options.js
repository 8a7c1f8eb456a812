// The options of the next run. An existing thread keeps the options of its last run, and a new thread starts with the
// user's most recent choices. A custom agent's own settings override both, unless the user changes them in this thread.

import { catalog, findAssistant } from "../api/catalog.js";
import { OPTIONS_KEY } from "../api/client.js";

const DEFAULTS = {
  model_name: "",
  agent_name: "",
  thinking_enabled: true,
  is_plan_mode: false,
  subagent_enabled: false,
};

/** @typedef {typeof DEFAULTS} Choices */

/** @returns {Partial<Choices>} */
const storedChoices = () => JSON.parse(localStorage.getItem(OPTIONS_KEY) ?? "{}");

export class Options {
  /** @type {Choices} */
  #chosen = { ...DEFAULTS, ...storedChoices() };
  /**
   * The options that were set in this thread after its custom agent was selected. They override the agent's settings.
   * @type {Set<string>}
   */
  #overridden = new Set();
  #assistant;

  /** @param {string} [assistantId] The assistant that the user chose for a new thread. */
  constructor(assistantId) {
    const assistant = findAssistant(assistantId);
    this.#assistant = assistant?.assistant_id;
    if (assistant) this.#copyFrom(assistant);
  }

  get assistant() {
    return this.#assistant ?? catalog.value?.defaultAssistant?.assistant_id;
  }

  /**
   * The options in effect, with defaults in place of a model or an agent that no longer exists.
   * @returns {Choices}
   */
  get current() {
    const { models = [] } = catalog.value ?? {};
    const merged = { ...this.#chosen, ...this.#inherited };
    const model = models.find(({ name }) => name === merged.model_name) ?? models[0];
    return { ...merged, model_name: model?.name ?? "", agent_name: this.#agent?.name ?? "" };
  }

  get canThink() {
    const { model_name } = this.current;
    return Boolean(catalog.value?.models.some((model) => model.name === model_name && model.supports_thinking));
  }

  /**
   * A run's `context`. It omits what comes from the custom agent, so that the thread follows later changes to the agent.
   * It omits `thinking_enabled` for a model that cannot think, or the server would log a warning.
   */
  get context() {
    const omitted = Object.keys(this.#inherited);
    if (!this.canThink) omitted.push("thinking_enabled");
    return Object.fromEntries(Object.entries(this.current).filter(([name]) => !omitted.includes(name)));
  }

  /**
   * Changes an option. A change to one of the custom agent's settings is not remembered for new threads.
   * @template {keyof Choices} Name
   * @param {Name} name
   * @param {Choices[Name]} value
   */
  choose(name, value) {
    this.#chosen[name] = value;
    if (name === "agent_name") this.#overridden.clear();
    else this.#overridden.add(name);
    if (name in this.#agentSettings) return;
    localStorage.setItem(OPTIONS_KEY, JSON.stringify({ ...storedChoices(), [name]: value }));
  }

  /** @param {Run} run */
  copyFromRun({ assistant_id, kwargs }) {
    this.#chosen = { ...DEFAULTS };
    this.#assistant = assistant_id;
    this.#copyFrom(kwargs);
  }

  /** @param {Pick<Assistant, "config" | "context">} source */
  #copyFrom({ config, context }) {
    for (const [name, value] of Object.entries({ ...config.configurable, ...context })) {
      if (!(name in DEFAULTS) || value === null || value === "") continue;
      Object.assign(this.#chosen, { [name]: value });
      this.#overridden.add(name);
    }
  }

  get #agent() {
    return catalog.value?.agents.find(({ name }) => name === this.#chosen.agent_name);
  }

  /** @returns {Partial<Choices>} */
  get #agentSettings() {
    const { model, thinking_enabled } = this.#agent ?? {};
    /** @type {Partial<Choices>} */
    const settings = {};
    if (model) settings.model_name = model;
    if (typeof thinking_enabled === "boolean") settings.thinking_enabled = thinking_enabled;
    return settings;
  }

  /** @returns {Partial<Choices>} */
  get #inherited() {
    return Object.fromEntries(Object.entries(this.#agentSettings).filter(([name]) => !this.#overridden.has(name)));
  }
}

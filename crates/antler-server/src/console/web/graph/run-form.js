// The form that starts a graph's run: its input, its context, and the nodes to pause before.

import { assistantChip } from "../chat/option-chips.js";
import { href, navigate } from "../shell/router.js";
import { h } from "../ui/dom.js";
import { Draft } from "../ui/draft.js";
import { dismissToast } from "../ui/toasts.js";
import { button, collapsible, submitListener } from "../ui/widgets.js";
import { SchemaForm } from "./schema-form.js";

/** @import { GraphThread } from "./thread.js" */

export class RunForm {
  #thread;
  #assistantId;
  #inputSchema;
  #nodeNames;
  #context;
  /** @type {Draft<{nodes: string[]}>} */
  #pauses;
  /** @type {{key: string, form: SchemaForm} | undefined} */
  #input;

  /** @param {GraphThread} thread @param {string} assistantId @param {GraphSchemas} schemas @param {string[]} nodeNames */
  constructor(thread, assistantId, schemas, nodeNames) {
    this.#thread = thread;
    this.#assistantId = assistantId;
    // Before Python 3.12, a `typing.TypedDict` has no schema. The server then still describes each key of the state.
    this.#inputSchema = schemas.input_schema ?? schemas.state_schema;
    this.#nodeNames = nodeNames;
    this.#context = new SchemaForm("Context", `context.${assistantId}`, schemas.context_schema);
    this.#pauses = Draft.of(`pauses.${assistantId}`);
  }

  /**
   * The input form. A new thread gets a fresh id each time its page is opened, so its draft is saved under the
   * assistant's id instead.
   */
  get input() {
    const key = `input.${this.#thread.phase === "new" ? this.#assistantId : this.#thread.id}`;
    if (this.#input?.key !== key) this.#input = { key, form: new SchemaForm("Input", key, this.#inputSchema) };
    return this.#input.form;
  }

  /** Saves `input` as the draft of a new thread, and opens that thread's page. @param {unknown} input */
  openNewThread(input) {
    new SchemaForm("Input", `input.${this.#assistantId}`, this.#inputSchema).value = input;
    navigate(href("assistants", this.#assistantId));
  }

  /** The options of every run that the page starts. */
  get options() {
    const pauses = this.#pausedNodes;
    return { context: this.#context.value, interrupt_before: pauses.length ? pauses : undefined };
  }

  get #pausedNodes() {
    return this.#nodeNames.filter((name) => this.#pauses.values.nodes?.includes(name));
  }

  view() {
    const thread = this.#thread;
    const { input } = this;
    const pauses = this.#pausedNodes;
    const summary = pauses.length ? `Options: pauses before ${pauses.join(", ")}` : "Options";
    return h(
      "form.run-form",
      { "aria-label": "New run", onsubmit: submitListener(() => this.#submit()) },
      h(
        "div.run-fields",
        input.view(),
        collapsible("run-options", `options/${this.#assistantId}`, summary, () => this.#optionsView()),
      ),
      h(
        "div.controls",
        h("div.choices", thread.phase === "new" && assistantChip(this.#assistantId), input.modeButton()),
        thread.isLive
          ? button("Stop", () => thread.stop(), { key: "stop" })
          : h("button.button.primary", { "aria-disabled": thread.isBusy }, "Run"),
      ),
    );
  }

  #optionsView() {
    const pauses = this.#pausedNodes;
    /** @param {string} name */
    const pauseChip = (name) => {
      const isOn = pauses.includes(name);
      const nodes = isOn ? pauses.filter((it) => it !== name) : [...pauses, name];
      return button(name, () => this.#pauses.update({ nodes }), { class: "chip", "aria-pressed": isOn });
    };
    return [
      h("p.label", { id: "pauses-label" }, "Pause before"),
      h("div.chips", { role: "group", "aria-labelledby": "pauses-label" }, this.#nodeNames.map(pauseChip)),
      this.#context.hasFields && h("div.line", h("p.label", "Context"), this.#context.modeButton()),
      this.#context.view(),
    ];
  }

  async #submit() {
    if (this.#thread.isBusy) return;
    dismissToast();
    const { input } = this;
    await this.#thread.submit(input.value);
    input.clear();
  }
}

// Tool calls that wait for approval. The user approves, edits or rejects each call, and the decisions are sent together
// once all are made. They stay in a draft until the server has accepted them.

import { focusAfterRedraw, h } from "../ui/dom.js";
import { bind, Draft } from "../ui/draft.js";
import { icon } from "../ui/icons.js";
import { parseJson } from "../ui/json.js";
import { badge, button, errorBox, field, submitListener } from "../ui/widgets.js";
import { argumentsView, describeCall } from "./calls.js";

/**
 * @typedef {{id: string, decide: (interrupt: Interrupt, decisions: object[]) => Promise<unknown>}} Thread
 * @typedef {{name: string, args: Json}} Call
 * @typedef {{type: "approve" | "edit" | "reject", edited_action?: Call, message?: string}} Decision
 *
 * @typedef {object} Review
 * @property {Draft<{form: "edit" | "reject", decision: Decision}>} progress
 * @property {Draft} typed The text in the forms.
 * @property {string[] | undefined} allowed The types of decision that the agent accepts.
 * @typedef {Call & Review} Action
 */

const DECISION_LABELS = { approve: "Approved", edit: "Edited", reject: "Rejected" };

export class Approval {
  #thread;
  #interrupt;
  /** @type {Action[]} */
  #actions;

  /** @param {Thread} thread @param {Interrupt} interrupt */
  constructor(thread, interrupt) {
    this.id = interrupt.id;
    this.#thread = thread;
    this.#interrupt = interrupt;
    const { action_requests: calls = [], review_configs: configs = [] } = interrupt.value ?? {};
    this.#actions = calls.map(({ name, args }, index) => {
      const key = `approval.${thread.id}.${interrupt.id}.${index}`;
      const allowed = configs.find((config) => config.action_name === name)?.allowed_decisions;
      return { name, args, allowed, progress: Draft.of(key), typed: Draft.of(`${key}.typed`) };
    });
  }

  /** @param {string} [error] Why the server rejected the previous decisions. */
  view(error) {
    return h(
      "section.card.approval",
      { "aria-label": "Approval" },
      h("h2", "The agent needs your approval"),
      error && errorBox(error),
      this.#actions.map((action) => {
        const { form, decision } = action.progress.values;
        return h(
          "div.action",
          { role: "group", "aria-label": action.name },
          h("p.action-name", icon(describeCall(action).iconName), h("strong", action.name)),
          form === "edit"
            ? this.#editForm(action)
            : [argumentsView(decision?.edited_action ?? action), this.#choices(action)],
        );
      }),
    );
  }

  /** @param {Action} action */
  #choices(action) {
    const { progress, allowed } = action;
    const { form, decision } = progress.values;
    if (form === "reject") return this.#rejectForm(action);
    if (decision) {
      return h(
        "div.buttons",
        badge(DECISION_LABELS[decision.type]),
        button("Undo", () => progress.clear()),
      );
    }
    /** @param {"edit" | "reject"} form */
    const open = (form) => () => {
      progress.update({ form });
      focusAfterRedraw(".approval form :is(input, textarea)");
    };
    const allows = (/** @type {string} */ type) => allowed?.includes(type) ?? true;
    const approve = () => this.#decide(action, { type: "approve" });
    return h(
      "div.buttons",
      allows("reject") && button("Reject", open("reject")),
      allows("edit") && button("Edit", open("edit")),
      allows("approve") && button("Approve", approve, { class: "button primary" }),
    );
  }

  /** @param {Action} action */
  #rejectForm(action) {
    return h(
      "form",
      {
        onsubmit: submitListener(({ message }) =>
          this.#decide(action, { type: "reject", message: message || undefined }),
        ),
      },
      field("Tell the agent why (optional)", h("input", { ...bind(action.typed, "message"), autocomplete: "off" })),
      h(
        "div.buttons",
        button("Back", () => action.progress.clear()),
        h("button.button.danger", "Reject"),
      ),
    );
  }

  /**
   * A string argument is edited as plain text, and any other argument as JSON.
   * @param {Action} action
   */
  #editForm(action) {
    const entries = Object.entries(action.args);
    const onsubmit = submitListener((fields) => {
      const edited = entries.map(([name, original], index) => {
        const text = fields[index] ?? "";
        if (typeof original !== "string") return [name, parseJson(name, text)];
        // A text area normalises line endings to LF, so the original's CRLF is restored.
        return [name, original.includes("\r\n") ? text.replaceAll("\n", "\r\n") : text];
      });
      return this.#decide(action, {
        type: "edit",
        edited_action: { name: action.name, args: Object.fromEntries(edited) },
      });
    });
    const fields = entries.map(([name, value], index) => {
      const initial = typeof value === "string" ? value : JSON.stringify(value, null, 2);
      return field(name, h("textarea.code", { ...bind(action.typed, String(index), initial), spellcheck: "false" }));
    });
    return h(
      "form",
      { onsubmit },
      fields,
      h(
        "div.buttons",
        button("Back", () => action.progress.clear()),
        h("button.button.primary", "Approve as edited"),
      ),
    );
  }

  /**
   * Records a decision, and sends all decisions once every call has one. The last decision is not saved in the draft,
   * so its form is still open if sending fails.
   * @param {Action} action
   * @param {Decision} decision
   */
  async #decide(action, decision) {
    const decisions = this.#actions
      .map((it) => (it === action ? decision : it.progress.values.decision))
      .filter((it) => it !== undefined);
    if (decisions.length < this.#actions.length) {
      action.progress.update({ decision, form: undefined });
      return focusAfterRedraw(".approval .primary");
    }
    await this.#thread.decide(this.#interrupt, decisions);
    for (const { progress, typed } of this.#actions) {
      progress.clear();
      typed.clear();
    }
    focusAfterRedraw(".transcript");
  }
}

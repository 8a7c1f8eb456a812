// Tool calls that wait for approval. The user approves, edits or rejects each call, and the decisions are sent together
// once all are made.

import { focusAfterRedraw, h } from "../ui/dom.js";
import { errorMessage } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { badge, button, errorBox, field, submitListener } from "../ui/widgets.js";
import { argumentsView, describeCall } from "./calls.js";

/** @import { Conversation } from "../thread/conversation.js" */

/**
 * @typedef {{name: string, args: Json}} Call
 * @typedef {{type: "approve" | "edit" | "reject", edited_action?: Call, message?: string}} Decision
 * @typedef {Call & {form?: "edit" | "reject", decision?: Decision}} Action
 */

const DECISION_LABELS = { approve: "Approved", edit: "Edited", reject: "Rejected" };

export class Approval {
  #conversation;
  #interrupt;
  /** @type {Action[]} */
  #actions;

  /** @param {Conversation} conversation @param {Interrupt} interrupt */
  constructor(conversation, interrupt) {
    this.id = interrupt.id;
    this.#conversation = conversation;
    this.#interrupt = interrupt;
    this.#actions = interrupt.value?.action_requests?.map(({ name, args }) => ({ name, args })) ?? [];
  }

  /** @param {string} [error] Why the server rejected the previous decisions. */
  view(error) {
    return h(
      "section.card.approval",
      { "aria-label": "Approval" },
      h("h2", "The agent needs your approval"),
      error && errorBox(error),
      this.#actions.map((action) =>
        h(
          "div.action",
          { role: "group", "aria-label": action.name },
          h("p.action-name", icon(describeCall(action).iconName), h("strong", action.name)),
          action.form === "edit"
            ? this.#editForm(action)
            : [argumentsView(action.decision?.edited_action ?? action), this.#choices(action)],
        ),
      ),
    );
  }

  /** @param {Action} action */
  #choices(action) {
    if (action.form === "reject") return this.#rejectForm(action);
    if (action.decision) {
      return h(
        "div.buttons",
        badge(DECISION_LABELS[action.decision.type]),
        button("Undo", () => delete action.decision),
      );
    }
    /** @param {Action["form"]} form */
    const open = (form) => () => {
      action.form = form;
      focusAfterRedraw(".approval form :is(input, textarea)");
    };
    return h(
      "div.buttons",
      button("Reject", open("reject")),
      button("Edit", open("edit")),
      button("Approve", () => this.#decide(action, { type: "approve" }), { class: "button primary" }),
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
      field("Tell the agent why (optional)", h("input", { name: "message", autocomplete: "off" })),
      h(
        "div.buttons",
        button("Back", () => delete action.form),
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
        if (typeof original !== "string") return [name, parseArgument(name, text)];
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
      return field(name, h("textarea.code", { name: index, spellcheck: "false", initial }));
    });
    return h(
      "form",
      { onsubmit },
      fields,
      h(
        "div.buttons",
        button("Back", () => delete action.form),
        h("button.button.primary", "Approve as edited"),
      ),
    );
  }

  /** @param {Action} action @param {Decision} decision */
  async #decide(action, decision) {
    Object.assign(action, { decision, form: undefined });
    const decisions = this.#actions.flatMap((each) => each.decision ?? []);
    if (decisions.length < this.#actions.length) return focusAfterRedraw(".approval .primary");
    // Clear the decisions, so that the form starts afresh if the server raises the same interrupt again.
    for (const each of this.#actions) delete each.decision;
    await this.#conversation.decide(this.#interrupt, decisions);
    focusAfterRedraw(".transcript");
  }
}

/** @param {string} name @param {string} text @returns {unknown} */
function parseArgument(name, text) {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(`${name} must be JSON: ${errorMessage(error)}`);
  }
}

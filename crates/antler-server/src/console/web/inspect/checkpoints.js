// The Checkpoints tab: the checkpoints of all branches, beside the state at the selected checkpoint.

import { api } from "../api/client.js";
import { href, navigate } from "../shell/router.js";
import { h } from "../ui/dom.js";
import { dateTime } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { jsonTree } from "../ui/json.js";
import { RemoteData } from "../ui/remote-data.js";
import { badge, button, emptyState, navLink } from "../ui/widgets.js";
import { statsView } from "./stats.js";

/** @import { Conversation } from "../thread/conversation.js" */

export class CheckpointsTab {
  #conversation;
  /** @type {{id: string, snapshot: RemoteData<Snapshot>} | undefined} */
  #shown;

  /** @param {Conversation} conversation */
  constructor(conversation) {
    this.#conversation = conversation;
  }

  /** @param {string} [selectedId] Defaults to the tip of the branch that the chat shows. */
  view(selectedId) {
    const { history } = this.#conversation;
    if (!history.tip) return emptyState("This thread has no checkpoints.");
    const selected = selectedId ? history.checkpoints.find((it) => it.checkpoint_id === selectedId) : history.tip;
    const rows = () =>
      history.checkpoints.toReversed().map((checkpoint) => this.#row(checkpoint, checkpoint === selected));
    return h(
      "div.split",
      h("nav.index", { "aria-label": "Checkpoints", memo: [history, selected] }, rows),
      h(
        "section.detail",
        { "aria-label": "Checkpoint", tabindex: 0 },
        selected ? this.#detail(selected) : emptyState("There is no such checkpoint."),
      ),
    );
  }

  /** @param {Checkpoint} checkpoint @param {boolean} isSelected */
  #row(checkpoint, isSelected) {
    const { id, history } = this.#conversation;
    const excerpt = checkpoint.messages.findLast((message) => message.excerpt)?.excerpt;
    return navLink(
      href("threads", id, "checkpoints", checkpoint.checkpoint_id),
      isSelected,
      h("span.line", h("strong", this.#createdBy(checkpoint)), h("span.clipped", excerpt)),
      h(
        "span.line",
        h("span.meta", `Step ${checkpoint.step} · ${new Date(checkpoint.created_at).toLocaleTimeString()}`),
        !history.branch.has(checkpoint) && badge("Other branch"),
      ),
    );
  }

  /**
   * The name of the node that wrote the checkpoint, or the checkpoint's source if no node did.
   * @param {Checkpoint} checkpoint
   */
  #createdBy(checkpoint) {
    const parent = this.#conversation.history.parent(checkpoint);
    if (!parent) return "start";
    return checkpoint.source === "loop" ? (parent.next[0] ?? "end") : checkpoint.source;
  }

  /** @param {Checkpoint} checkpoint */
  #detail(checkpoint) {
    const { checkpoint_id: id, created_at, next, run_id, step } = checkpoint;
    const conversation = this.#conversation;
    if (this.#shown?.id !== id) {
      this.#shown = { id, snapshot: new RemoteData(() => api.get(`/threads/${conversation.id}/state/${id}`)) };
    }
    const runAgain = async () => {
      await conversation.runFrom(id);
      navigate(href("threads", conversation.id));
    };
    const props = { class: "button primary", disabled: !next.length || conversation.isBusy };
    return [
      statsView({ Step: step, "Made by": this.#createdBy(checkpoint), Next: next.join(", ") || "–" }),
      h(
        "div.line",
        button([icon("redo"), "Run again from here"], runAgain, props),
        run_id && h("a.button", { href: href("threads", conversation.id, "runs", run_id) }, "Its run"),
      ),
      h(
        "p.hint",
        next.length
          ? "That makes a new branch. The thread’s files stay as they are now."
          : "No step follows this one, so there is nothing to run.",
      ),
      h("h2", "State"),
      h(
        "div.card",
        this.#shown.snapshot.show(({ values }) => jsonTree(`${conversation.id}/state`, values)),
      ),
      h("p.hint", `${id} · ${dateTime(created_at)}`),
    ];
  }
}

// The transcript, and the composer under it.

import { catalog } from "../api/catalog.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { autoScroll, scrollToEnd } from "./auto-scroll.js";
import { Composer } from "./composer.js";
import { RunStatus } from "./run-status.js";
import { todosView } from "./todos.js";
import { turnViews } from "./turn.js";
import { welcomeView } from "./welcome.js";

/** @import { Conversation } from "../thread/conversation.js" */

export class Chat {
  #conversation;
  #composer;
  #runStatus;
  #isDropTarget = false;

  /** @param {Conversation} conversation */
  constructor(conversation) {
    this.#conversation = conversation;
    this.#composer = new Composer(conversation, scrollToEnd);
    this.#runStatus = new RunStatus(conversation);
  }

  view() {
    const conversation = this.#conversation;
    const turns = turnViews(conversation, this.#runStatus.actionsView());
    const waiting = conversation.waitingMessages.map(waitingMessageView);
    const isEmpty = !turns.length;
    const toEndProps = { type: "button", "aria-label": "Go to the end", onclick: scrollToEnd };
    return h(
      "div.chat",
      { "data-empty": isEmpty, "data-dropping": this.#isDropTarget, ...this.#dropListeners() },
      h(
        "section.transcript",
        { "aria-label": "Messages", tabindex: 0, mounted: autoScroll },
        h("div.column", isEmpty ? catalog.show(welcomeView) : [turns, waiting, this.#runStatus.indicatorView()]),
      ),
      h(
        "div.dock.column",
        h("button.to-end", toEndProps, icon("send")),
        todosView(conversation),
        this.#composer.view(),
      ),
    );
  }

  #dropListeners() {
    /** @param {DragEvent} event */
    const onDrag = async (event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      this.#isDropTarget = event.type === "dragover";
      if (event.type === "drop") await this.#conversation.draft.attach(event.dataTransfer.files);
    };
    return { ondragover: onDrag, ondragleave: onDrag, ondrop: onDrag };
  }
}

/** @param {{id: string, text: string}} message */
function waitingMessageView({ id, text }) {
  return h(
    "div.user-message.waiting-message",
    { key: id },
    h("div.bubble", h("span.visually-hidden", "You: "), h("p", text)),
    h("p.hint", "Sent. The agent reads it before its next reply."),
  );
}

// The transcript, and the composer under it.

import { catalog } from "../api/catalog.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { Composer } from "./composer.js";
import { RunStatus } from "./run-status.js";
import { todosView } from "./todos.js";
import { turnViews } from "./turn.js";
import { welcomeView } from "./welcome.js";

/** @import { Conversation } from "../thread/conversation.js" */

/** Within this distance of the bottom, the transcript counts as scrolled to the end. */
const END_THRESHOLD_PX = 48;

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
    const isEmpty = !turns.length;
    const toEndProps = { type: "button", "aria-label": "Go to the end", onclick: scrollToEnd };
    return h(
      "div.chat",
      { "data-empty": isEmpty, "data-dropping": this.#isDropTarget, ...this.#dropListeners() },
      h(
        "section.transcript",
        { "aria-label": "Messages", tabindex: 0, mounted: autoScroll },
        h("div.column", isEmpty ? catalog.show(welcomeView) : [turns, this.#runStatus.indicatorView()]),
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
    const onDrag = (event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      this.#isDropTarget = event.type === "dragover";
      if (event.type === "drop") this.#composer.attach(event.dataTransfer.files);
    };
    return { ondragover: onDrag, ondragleave: onDrag, ondrop: onDrag };
  }
}

function scrollToEnd() {
  const transcript = document.querySelector(".transcript");
  transcript?.removeAttribute("data-scrolled-up");
  transcript?.scrollTo(0, transcript.scrollHeight);
}

/**
 * Keeps the end in view as the transcript grows, unless the user has scrolled up.
 * @param {HTMLElement} transcript
 */
function autoScroll(transcript) {
  let lastTop = 0;
  const trackScroll = () => {
    const { scrollTop, scrollHeight, clientHeight } = transcript;
    if (scrollHeight - scrollTop - clientHeight < END_THRESHOLD_PX) transcript.removeAttribute("data-scrolled-up");
    else if (scrollTop < lastTop) transcript.setAttribute("data-scrolled-up", "");
    lastTop = scrollTop;
  };
  transcript.addEventListener("scroll", trackScroll);
  // Stop auto-scrolling when the user expands a section, so that its summary is not pushed out of view.
  transcript.addEventListener("click", ({ target }) => {
    const opens = /** @type {Element} */ (target).closest("details:not([open]) > summary");
    if (opens) transcript.setAttribute("data-scrolled-up", "");
  });
  const resizeObserver = new ResizeObserver(() => {
    if (!transcript.hasAttribute("data-scrolled-up")) transcript.scrollTop = transcript.scrollHeight;
    // Record the position now. The end moves up when earlier turns shrink, and the next scroll event would mistake that
    // for the user scrolling up.
    trackScroll();
  });
  for (const element of [transcript, ...transcript.children]) resizeObserver.observe(element);
}

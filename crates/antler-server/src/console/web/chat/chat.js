// The transcript, and the composer under it.

import { catalog } from "../api/catalog.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { Composer } from "./composer.js";
import { Ending } from "./ending.js";
import { todosView } from "./todos.js";
import { turnViews } from "./turn.js";
import { welcomeView } from "./welcome.js";

/** @import { Conversation } from "../thread/conversation.js" */

/** This near to the end counts as at the end. */
const END_PX = 48;

export class Chat {
  #conversation;
  #composer;
  #ending;
  #isDropTarget = false;

  /** @param {Conversation} conversation */
  constructor(conversation) {
    this.#conversation = conversation;
    this.#composer = new Composer(conversation, scrollToEnd);
    this.#ending = new Ending(conversation);
  }

  view() {
    const conversation = this.#conversation;
    const turns = turnViews(conversation, this.#ending.wayOn());
    const isBlank = !turns.length;
    const toEnd = { type: "button", "aria-label": "Go to the end", onclick: scrollToEnd };
    return h(
      "div.chat",
      { "data-blank": isBlank, "data-dropping": this.#isDropTarget, ...this.#dropListeners() },
      h(
        "section.transcript",
        { "aria-label": "Messages", tabindex: 0, mounted: followTheEnd },
        h("div.column", isBlank ? catalog.show(welcomeView) : [turns, this.#ending.status()]),
      ),
      h("div.dock.column", h("button.to-end", toEnd, icon("send")), todosView(conversation), this.#composer.view()),
    );
  }

  #dropListeners() {
    /** @param {DragEvent} event */
    const hover = (event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      this.#isDropTarget = event.type === "dragover";
      if (event.type === "drop") this.#composer.attach(event.dataTransfer.files);
    };
    return { ondragover: hover, ondragleave: hover, ondrop: hover };
  }
}

function scrollToEnd() {
  const transcript = document.querySelector(".transcript");
  transcript?.removeAttribute("data-away");
  transcript?.scrollTo(0, transcript.scrollHeight);
}

/**
 * Keeps the end in view as the transcript grows, unless the user has scrolled up.
 * @param {HTMLElement} transcript
 */
function followTheEnd(transcript) {
  let lastTop = 0;
  const note = () => {
    const { scrollTop, scrollHeight, clientHeight } = transcript;
    if (scrollHeight - scrollTop - clientHeight < END_PX) transcript.removeAttribute("data-away");
    else if (scrollTop < lastTop) transcript.setAttribute("data-away", "");
    lastTop = scrollTop;
  };
  transcript.addEventListener("scroll", note);
  // What the user unfolds should open downward, and not push its own summary out of view.
  transcript.addEventListener("click", ({ target }) => {
    const opens = /** @type {Element} */ (target).closest("details:not([open]) > summary");
    if (opens) transcript.setAttribute("data-away", "");
  });
  const growth = new ResizeObserver(() => {
    if (!transcript.hasAttribute("data-away")) transcript.scrollTop = transcript.scrollHeight;
    // At once: the end moves up when earlier turns shrink, and by the next frame that could pass for the user's scrolling.
    note();
  });
  for (const element of [transcript, ...transcript.children]) growth.observe(element);
}

// A thread: its chat, its runs and its checkpoints, with its files at the side.

import { Chat } from "../chat/chat.js";
import { CheckpointsTab } from "../inspect/checkpoints.js";
import { RunsTab } from "../inspect/runs.js";
import { currentRoute, href } from "../shell/router.js";
import { menuButton } from "../shell/sidebar.js";
import { threads, UNTITLED } from "../shell/threads.js";
import { h } from "../ui/dom.js";
import { emptyState, errorBox, iconButton, navLink, spinner } from "../ui/widgets.js";
import { Conversation } from "./conversation.js";
import { openExportDialog } from "./export.js";
import { FilePanel } from "./file-panel.js";

export class ThreadPage {
  #conversation;
  #chat;
  #runs;
  #checkpoints;
  #files;

  /** @param {string} [id] Omitted for a new thread. */
  constructor(id) {
    this.#conversation = new Conversation(id);
    this.#chat = new Chat(this.#conversation);
    this.#runs = new RunsTab(this.#conversation);
    this.#checkpoints = new CheckpointsTab(this.#conversation);
    this.#files = new FilePanel(this.#conversation);
  }

  get id() {
    return this.#conversation.id;
  }

  get title() {
    if (this.#conversation.phase === "missing") return "Not found";
    return threads.title(this.id) ?? this.#conversation.snapshot.values.title ?? UNTITLED;
  }

  close() {
    this.#conversation.close();
  }

  view() {
    const [, , tab, item] = currentRoute();
    const { phase, error } = this.#conversation;
    /**
     * A click on any element with `data-file` opens that file.
     * @param {Event} event
     */
    const onclick = ({ target }) => {
      const path = /** @type {Element} */ (target).closest("[data-file]")?.getAttribute("data-file");
      if (path) this.#files.open(path);
    };
    return h(
      "div.thread",
      { key: this.id, onclick, "data-files": this.#files.isOpen },
      h(
        "div.page",
        h("header.bar", menuButton(), h("h1.clipped", this.title), phase === "open" && this.#navigation(tab)),
        error && errorBox(error),
        this.#body(tab, item),
      ),
      this.#files.view(),
    );
  }

  /** @param {string | undefined} tab */
  #navigation(tab) {
    const filesButtonProps = { id: "files-button", "aria-expanded": this.#files.isOpen };
    return [
      h(
        "nav.tabs",
        { "aria-label": "Views of this thread" },
        navLink(href("threads", this.id), !tab, "Chat"),
        navLink(href("threads", this.id, "runs"), tab === "runs", "Runs"),
        navLink(href("threads", this.id, "checkpoints"), tab === "checkpoints", "Checkpoints"),
      ),
      iconButton("download", "Export thread", () => openExportDialog(this.id, this.title)),
      iconButton("folder", "Files", () => this.#files.toggle(), filesButtonProps),
    ];
  }

  /** @param {string | undefined} tab @param {string | undefined} item */
  #body(tab, item) {
    const { phase } = this.#conversation;
    if (phase === "loading") return h("div.loading", spinner());
    if (phase === "missing")
      return emptyState("There is no such thread. ", h("a", { href: href() }, "Start a new one"));
    if (tab === "runs") return this.#runs.view(item);
    return tab === "checkpoints" ? this.#checkpoints.view(item) : this.#chat.view();
  }
}

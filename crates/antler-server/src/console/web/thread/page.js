// A thread: its chat, its runs and its checkpoints, with its files at the side.

import { Chat } from "../chat/chat.js";
import { CheckpointsTab } from "../inspect/checkpoints.js";
import { RunsTab } from "../inspect/runs.js";
import { currentRoute, href, queryParameter, replaceQuery } from "../shell/router.js";
import { menuButton } from "../shell/sidebar.js";
import { threads, UNTITLED } from "../shell/threads.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { button, emptyState, errorBox, iconButton, navLink, spinner } from "../ui/widgets.js";
import { Conversation } from "./conversation.js";
import { openExportDialog } from "./export.js";
import { FilePanel } from "./file-panel.js";

const LOOPBACK_NAMES = ["localhost", "127.0.0.1", "0.0.0.0"];

export class ThreadPage {
  #conversation;
  #chat;
  #runs;
  #checkpoints;
  #files;

  /** @param {string} [id] Omitted for a new thread. */
  constructor(id) {
    this.#conversation = new Conversation(id, queryParameter("branch"));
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
    const [, , tab, selectedId] = currentRoute();
    const { phase, error } = this.#conversation;
    replaceQuery({ branch: this.#conversation.branchTipId });
    const onclick = (/** @type {Event} */ event) => this.#openInPanel(event);
    return h(
      "div.thread",
      { key: this.id, onclick, "data-files": this.#files.isOpen },
      h(
        "div.page",
        h("header.bar", menuButton(), h("h1.clipped", this.title), phase === "open" && this.#navigation(tab)),
        error && errorBox(error),
        this.#body(tab, selectedId),
      ),
      this.#files.view(),
    );
  }

  /**
   * A click on any element with `data-file` opens that file. While a command runs in the background, a link to
   * `localhost` means the sandbox, so it opens the preview of that port.
   * @param {Event} event
   */
  #openInPanel(event) {
    const target = /** @type {Element} */ (event.target);
    const path = target.closest("[data-file]")?.getAttribute("data-file");
    const link = target.closest("a");
    if (path) {
      this.#files.openFile(path);
    } else if (
      link &&
      link.host !== location.host &&
      LOOPBACK_NAMES.includes(link.hostname) &&
      this.#files.commands.runningCount
    ) {
      event.preventDefault();
      this.#files.openPort(Number(link.port || 80), link.pathname.slice(1) + link.search);
    }
  }

  #runningCommandsButton() {
    const { runningCount } = this.#files.commands;
    const props = { class: "chip running-commands", title: "Background commands" };
    return (
      runningCount > 0 && button([icon("terminal"), `${runningCount} running`], () => this.#files.openList(), props)
    );
  }

  /** @param {string | undefined} tab */
  #navigation(tab) {
    const filesButtonProps = { id: "files-button", "aria-expanded": this.#files.isOpen };
    return [
      this.#runningCommandsButton(),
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

  /** @param {string | undefined} tab @param {string | undefined} selectedId */
  #body(tab, selectedId) {
    const { phase } = this.#conversation;
    if (phase === "loading") return h("div.loading", spinner());
    if (phase === "missing")
      return emptyState("There is no such thread. ", h("a", { href: href() }, "Start a new one"));
    if (tab === "runs") return this.#runs.view(selectedId);
    return tab === "checkpoints" ? this.#checkpoints.view(selectedId) : this.#chat.view();
  }
}

// The side panel: a thread's files and background commands, or a preview of one file or server. The URL's query selects
// the content, so that Back and a reload work.

import { fileName, fileUrl } from "../api/files.js";
import { BackgroundCommands } from "../files/commands.js";
import { download } from "../files/downloads.js";
import { Frame } from "../files/frame.js";
import { FileTree } from "../files/tree.js";
import { pushQuery, queryParameter } from "../shell/router.js";
import { afterRedraw, h } from "../ui/dom.js";
import { rememberFocus } from "../ui/focus.js";
import { icon } from "../ui/icons.js";
import { button, iconButton } from "../ui/widgets.js";
import { FilePreview } from "./preview.js";

/** @import { Conversation } from "./conversation.js" */

/**
 * @typedef {object} PanelContent What the open panel shows. With neither a file nor a server, it shows the list.
 * @property {string} key
 * @property {AbortController} controller
 * @property {{path: string, preview: FilePreview}} [file]
 * @property {{port: number, frame: Frame}} [server]
 */

/** The panel's query parameters, with the values that close it. `page` is the first page of a server's preview. */
const CLOSED_QUERY = { files: null, file: null, port: null, page: null };

/**
 * A button that opens a file in the panel. `ThreadPage` handles the click.
 * @param {string} path
 */
export function fileButton(path) {
  return h(
    "button.file",
    { type: "button", "data-file": path, title: path },
    icon("file"),
    h("span.clipped", fileName(path)),
  );
}

/** @param {string} selector */
const find = (selector) => /** @type {HTMLElement | null} */ (document.querySelector(selector));

export class FilePanel {
  #conversation;
  #tree;
  /** @type {PanelContent | null} */
  #shown = null;
  #listScrollTop = 0;
  #restoreFocus = () => {};

  /** @param {Conversation} conversation */
  constructor(conversation) {
    this.#conversation = conversation;
    this.#tree = new FileTree(conversation.id);
    this.commands = new BackgroundCommands(conversation);
    conversation.signal.addEventListener("abort", () => this.#shown?.controller.abort());
  }

  get isOpen() {
    return (
      this.#conversation.phase === "open" && Object.keys(CLOSED_QUERY).some((name) => queryParameter(name) !== null)
    );
  }

  toggle() {
    if (this.isOpen) pushQuery(CLOSED_QUERY);
    else this.openList();
  }

  openList() {
    pushQuery({ ...CLOSED_QUERY, files: "all" });
  }

  /** @param {string} path */
  openFile(path) {
    pushQuery({ ...CLOSED_QUERY, file: path });
  }

  /** @param {number} port @param {string} [page] Without the leading slash. */
  openPort(port, page) {
    pushQuery({ ...CLOSED_QUERY, port: String(port), page: page || null });
  }

  view() {
    this.commands.reloadIfNewCheckpoint();
    this.#syncWithUrl();
    const shown = this.#shown;
    if (!shown) return null;
    const onkeydown = (/** @type {KeyboardEvent} */ event) => {
      if (event.key === "Escape") this.toggle();
    };
    return h(
      "aside.file-panel",
      { "aria-label": "Files", tabindex: -1, onkeydown },
      h(
        "div.bar",
        this.#heading(shown),
        iconButton("close", "Close files", () => this.toggle()),
      ),
      h("div.file-body", { key: shown.key, tabindex: 0 }, this.#body(shown)),
    );
  }

  /** Updates the panel to match the URL, and moves the keyboard focus accordingly. */
  #syncWithUrl() {
    const before = this.#shown;
    const key = this.isOpen ? JSON.stringify(Object.keys(CLOSED_QUERY).map(queryParameter)) : undefined;
    if (key === before?.key) return;
    before?.controller.abort();
    if (!before) this.#restoreFocus = rememberFocus();
    if (find(".file-tree")) this.#listScrollTop = find(".file-body")?.scrollTop ?? 0;
    this.#shown = key === undefined ? null : this.#create(key);
    this.#tree.refresh();
    afterRedraw(() => this.#moveFocus(before));
  }

  /** @param {string} key @returns {PanelContent} */
  #create(key) {
    const { id } = this.#conversation;
    const controller = new AbortController();
    const path = queryParameter("file");
    const port = Number(queryParameter("port"));
    if (path) return { key, controller, file: { path, preview: new FilePreview(id, path, controller.signal) } };
    if (!port) return { key, controller };
    const frame = new Frame(id, { port }, controller.signal, queryParameter("page") ?? "");
    return { key, controller, server: { port, frame } };
  }

  /** @param {PanelContent | null} before */
  #moveFocus(before) {
    if (!this.#shown) {
      // The focus returns to where it was before the panel opened. The Files button is focused first as a fallback,
      // because nothing had the focus if a page reload opened the panel.
      find("#files-button")?.focus();
      this.#restoreFocus();
      return;
    }
    if (find(".file-tree")) find(".file-body")?.scrollTo(0, this.#listScrollTop);
    const path = CSS.escape(before?.file?.path ?? "");
    const openerButton = find(`.file-panel button:is([data-file="${path}"], [data-port="${before?.server?.port}"])`);
    (openerButton ?? find(".file-panel"))?.focus({ preventScroll: true });
  }

  /** @param {PanelContent} shown */
  #heading({ file, server }) {
    if (!file && !server) return h("h2.clipped", "Files");
    const frame = server?.frame ?? file?.preview.frame;
    return [
      iconButton("left", "All files", () => this.openList()),
      h("h2.clipped", { title: file?.path }, file ? fileName(file.path) : `Port ${server?.port}`),
      file && this.#fileActions(file),
      frame && iconButton("redo", "Reload", () => frame.reload()),
    ];
  }

  /** @param {{path: string, preview: FilePreview}} file */
  #fileActions({ path, preview }) {
    const toggleSource = () => (preview.showsSource = !preview.showsSource);
    const save = () => download(fileName(path), fileUrl(this.#conversation.id, "artifacts", path));
    return [
      preview.sourceLabel &&
        button(preview.sourceLabel, toggleSource, { class: "chip", "aria-pressed": preview.showsSource }),
      iconButton("download", "Download", save),
    ];
  }

  /** @param {PanelContent} shown */
  #body({ file, server }) {
    if (server) return server.frame.view(null);
    // Any step of the agent may have changed a file, and a background command may do so at any time.
    const filesVersion = `${this.#conversation.history.checkpoints.at(-1)?.checkpoint_id} ${this.commands.pollCount}`;
    if (file) return file.preview.view(filesVersion);
    return [this.commands.view((port) => this.openPort(port)), this.#tree.view(filesVersion)];
  }
}

// The side panel: a thread's artifacts and uploads, and a preview of one.

import { download, fileName, listUploads } from "../api/files.js";
import { focusAfterRedraw, h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { RemoteData } from "../ui/remote-data.js";
import { button, emptyState, iconButton } from "../ui/widgets.js";
import { hasSource, loadPreview, previewView } from "./preview.js";

/** @import { Conversation } from "./conversation.js" */
/** @import { Preview } from "./preview.js" */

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

/**
 * The paths of the uploads, without the Markdown copies that the server made of documents.
 * @param {Upload[]} uploads
 */
function withoutCopies(uploads) {
  const copies = new Set(uploads.map((upload) => upload.markdown_path));
  return uploads.map((upload) => upload.path).filter((path) => !copies.has(path));
}

export class FilePanel {
  isOpen = false;
  #conversation;
  /** @type {RemoteData<Upload[]>} */
  #uploads;
  /** @type {{path: string, preview: RemoteData<Preview>, showsSource: boolean} | null} */
  #file = null;

  /** @param {Conversation} conversation */
  constructor(conversation) {
    this.#conversation = conversation;
    this.#uploads = new RemoteData(() => listUploads(conversation.id));
  }

  toggle() {
    this.isOpen = !this.isOpen;
    this.#file = null;
    focusAfterRedraw(this.isOpen ? ".file-panel" : "#files-button");
  }

  /** @param {string} path */
  open(path) {
    this.isOpen = true;
    this.#file = { path, preview: new RemoteData(() => loadPreview(this.#conversation.id, path)), showsSource: false };
    focusAfterRedraw(".file-panel");
  }

  view() {
    if (!this.isOpen) return null;
    const onkeydown = (/** @type {KeyboardEvent} */ event) => {
      if (event.key === "Escape") this.toggle();
    };
    // Reload at each new checkpoint, since any step of the agent may have changed a file.
    const version = this.#conversation.history.tip?.checkpoint_id;
    const content = this.#file?.preview.show((it) => previewView(it, Boolean(this.#file?.showsSource)), version);
    return h(
      "aside.file-panel",
      { "aria-label": "Files", tabindex: -1, onkeydown },
      h(
        "div.bar",
        this.#heading(),
        iconButton("close", "Close files", () => this.toggle()),
      ),
      h("div.file-body", { key: this.#file?.path, tabindex: 0 }, content ?? this.#listing(version)),
    );
  }

  #heading() {
    const file = this.#file;
    if (!file) return h("h2.clipped", "Files");
    const back = () => {
      this.#file = null;
      focusAfterRedraw(".file-panel");
    };
    const sourceToggleProps = { class: "chip", "aria-pressed": file.showsSource };
    return [
      iconButton("left", "All files", back),
      h("h2.clipped", { title: file.path }, fileName(file.path)),
      hasSource(file.path) && button("Source", () => (file.showsSource = !file.showsSource), sourceToggleProps),
      iconButton("download", "Download", () => download(this.#conversation.id, file.path)),
    ];
  }

  /** @param {unknown} version */
  #listing(version) {
    const { artifacts } = this.#conversation;
    /** @param {string} heading @param {string[]} paths */
    const section = (heading, paths) =>
      paths.length > 0 && [h("h3", heading), h("div.file-list", paths.map(fileButton))];
    return this.#uploads.show(
      (files) => [
        section("From the agent", artifacts),
        section("Uploaded", withoutCopies(files)),
        !artifacts.length && !files.length && emptyState("Files that you upload or the agent presents show here."),
      ],
      version,
    );
  }
}

// All of a thread's files, as a tree of expandable folders. A folder is listed when it is first shown.

import { api } from "../api/client.js";
import { fileName, fileUrl, listUploads, USER_DATA } from "../api/files.js";
import { confirmDeletion } from "../ui/dialog.js";
import { h } from "../ui/dom.js";
import { size } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { RemoteData } from "../ui/remote-data.js";
import { emptyState, iconButton } from "../ui/widgets.js";
import { download } from "./downloads.js";

/** @import { Child } from "../ui/dom.js" */

/**
 * @typedef {{name: string, is_folder: boolean, size: number}} Entry
 * @typedef {{entries: Entry[], is_truncated: boolean}} Listing
 */

const UPLOADS = `${USER_DATA}/uploads`;
const NAME_ORDER = new Intl.Collator(undefined, { numeric: true });

export class FileTree {
  #threadId;
  /** @type {Map<string, RemoteData<Listing>>} */
  #listings = new Map();
  #expanded = new Set([`${USER_DATA}/outputs`, UPLOADS, `${USER_DATA}/workspace`]);
  /** Incremented to force a reload when the tree is reopened, because uploads change files without an agent step. */
  #refreshCount = 0;

  /** @param {string} threadId */
  constructor(threadId) {
    this.#threadId = threadId;
  }

  refresh() {
    this.#refreshCount++;
  }

  /** @param {unknown} filesVersion Changes whenever the agent may have changed a file. */
  view(filesVersion) {
    return h("div.file-tree", this.#folderContent(USER_DATA, `${filesVersion} ${this.#refreshCount}`));
  }

  /** @param {string} folder @param {string} version @returns {Child} */
  #folderContent(folder, version) {
    const listing = this.#listings.get(folder) ?? new RemoteData(() => this.#list(folder));
    this.#listings.set(folder, listing);
    return listing.show(({ entries, is_truncated }) => {
      if (!entries.length) {
        return folder === USER_DATA
          ? emptyState("Files that you upload or the agent writes show here.")
          : h("p.hint", "Empty");
      }
      const rows = entries.map((entry) =>
        entry.is_folder ? this.#folderRow(`${folder}/${entry.name}`, version) : this.#fileRow(folder, entry),
      );
      return [h("ul", rows), is_truncated && h("p.hint", "There are more files. Download the folder to get them all.")];
    }, version);
  }

  /** @param {string} folder @returns {Promise<Listing>} */
  async #list(folder) {
    /** @type {Listing} */
    const { entries, is_truncated } = await api.get(fileUrl(this.#threadId, "folders", folder));
    // An uploaded document may have a copy that was converted to Markdown. The copy is hidden, because it is previewed
    // and deleted through the original.
    const copies = folder === UPLOADS ? (await listUploads(this.#threadId)).map((it) => it.markdown_path) : [];
    const shown = entries.filter(({ name }) => !copies.includes(`${folder}/${name}`));
    shown.sort((a, b) => Number(b.is_folder) - Number(a.is_folder) || NAME_ORDER.compare(a.name, b.name));
    return { entries: shown, is_truncated };
  }

  /** @param {string} path @param {string} version */
  #folderRow(path, version) {
    const name = fileName(path);
    const isExpanded = this.#expanded.has(path);
    const onclick = () => (isExpanded ? this.#expanded.delete(path) : this.#expanded.add(path));
    const save = () => download(`${name}.zip`, fileUrl(this.#threadId, "archives", path));
    return h(
      "li",
      { key: name },
      h(
        "div.entry",
        h(
          "button.folder",
          { type: "button", "aria-expanded": isExpanded, onclick },
          icon("right"),
          h("span.clipped", name),
        ),
        iconButton("download", `Download ${name}`, save),
      ),
      isExpanded && h("div.folder-content", this.#folderContent(path, version)),
    );
  }

  /** @param {string} folder @param {Entry} entry */
  #fileRow(folder, entry) {
    const { name } = entry;
    const path = `${folder}/${name}`;
    return h("li.entry", { key: name, memo: [entry] }, () => [
      h("button.file", { type: "button", "data-file": path, title: path }, icon("file"), h("span.clipped", name)),
      h("span.hint", size(entry.size)),
      folder === UPLOADS && iconButton("trash", `Delete ${name}`, () => this.#confirmDeletion(name)),
    ]);
  }

  /** @param {string} name */
  #confirmDeletion(name) {
    confirmDeletion(
      "Delete this upload?",
      `“${name}” goes for good, and the agent can no longer read it.`,
      async () => {
        await api.delete(`/api/threads/${this.#threadId}/uploads/${encodeURIComponent(name)}`);
        await this.#listings.get(UPLOADS)?.reload();
      },
    );
  }
}

// Previews a thread's file according to its type. A model may have written the file, so only a `Frame` may run any of it.

import { api } from "../api/client.js";
import { fetchFile, fileName, fileUrl, fileVersion, imageUrl, readBlob } from "../api/files.js";
import { Frame } from "../files/frame.js";
import { PdfPages } from "../files/pdf.js";
import { parseCsv, parseWorkbook, Tables } from "../files/table.js";
import { h } from "../ui/dom.js";
import { size } from "../ui/format.js";
import { highlighted, markdown } from "../ui/markdown.js";
import { RemoteData } from "../ui/remote-data.js";
import { emptyState, preformatted } from "../ui/widgets.js";

/** @import { Sheet } from "../files/table.js" */

/**
 * @typedef {object} Content
 * @property {string} [image]
 * @property {string} [text]
 * @property {Sheet[]} [sheets]
 * @property {boolean} [isTruncated]
 * @property {boolean} [isConverted] Whether `text` is a document's text, as Markdown.
 */

const MAX_PREVIEW_BYTES = 2_000_000;
const MAX_HIGHLIGHTED_CHARS = 200_000;
const KINDS = {
  image: ["png", "jpg", "jpeg", "gif", "webp", "avif", "bmp", "ico", "svg"],
  markdown: ["md", "markdown"],
  html: ["html", "htm"],
  csv: ["csv", "tsv"],
  pdf: ["pdf"],
  workbook: ["xls", "xlsx", "xlsm"],
  document: ["doc", "docx", "docm", "ppt", "pptx", "pptm"],
};

export class FilePreview {
  showsSource = false;
  #threadId;
  #path;
  #extension;
  #kind;
  #version;
  #content = new RemoteData(() => this.#load());
  #tables = new Tables();
  #pages;
  /** @type {unknown} */
  #filesVersion;

  /** @param {string} threadId @param {string} path @param {AbortSignal} signal Aborted when the preview closes. */
  constructor(threadId, path, signal) {
    this.#threadId = threadId;
    this.#path = path;
    this.#extension = fileName(path).split(".").at(-1)?.toLowerCase() ?? "";
    this.#kind = Object.entries(KINDS).find(([, extensions]) => extensions.includes(this.#extension))?.[0];
    // `fileVersion` uses `HEAD`, whose errors have no message. They are ignored, and the content request reports them.
    this.#version = new RemoteData(() => fileVersion(threadId, path).catch(() => null));
    this.#pages = new PdfPages(threadId, path);
    this.frame = this.#kind === "html" ? new Frame(threadId, { path }, signal) : null;
  }

  /** The label of the button that shows the file as text, if the file has another view. */
  get sourceLabel() {
    if (this.#kind === "pdf") return "Text";
    return ["markdown", "html", "csv"].includes(this.#kind ?? "") ? "Source" : null;
  }

  /** @param {unknown} filesVersion Changes whenever the agent may have changed a file. */
  view(filesVersion) {
    if (this.frame && !this.showsSource) return this.frame.view(filesVersion);
    if (filesVersion !== this.#filesVersion) this.#reloadImages();
    this.#filesVersion = filesVersion;
    return this.#version.show((version) => {
      if (this.#kind === "pdf" && !this.showsSource) return this.#pages.view(version);
      return this.#content.show((content) => this.#contentView(content), version);
    }, filesVersion);
  }

  /** Reloads the images in a Markdown file. They are separate files, so they can change while the text does not. */
  #reloadImages() {
    for (const image of document.querySelectorAll("img")) {
      if (!image.dataset.file || !image.closest(".file-body")) continue;
      imageUrl(this.#threadId, image.dataset.file).then(
        (url) => Object.assign(image, { src: url, title: "" }),
        (error) => (image.title = error.message),
      );
    }
  }

  /** @returns {Promise<Content>} */
  async #load() {
    if (this.#kind === "image") return { image: await imageUrl(this.#threadId, this.#path) };
    const response = await fetchFile(this.#threadId, this.#path, {
      headers: { range: `bytes=0-${MAX_PREVIEW_BYTES}` },
    });
    const firstBytes = await response.blob();
    const text = await readBlob(firstBytes, "readAsText");
    if (this.#kind !== "pdf" && !text.includes("\0")) {
      const sheets = this.#kind === "csv" ? parseCsv(text, this.#extension === "tsv") : undefined;
      return { text, sheets, isTruncated: firstBytes.size > MAX_PREVIEW_BYTES };
    }
    if (!["pdf", "workbook", "document"].includes(this.#kind ?? "")) return {};
    /** @type {{markdown: string}} */
    const { markdown } = await api.get(fileUrl(this.#threadId, "documents", this.#path));
    if (this.#kind === "workbook") return { text: markdown, sheets: parseWorkbook(markdown) };
    return {
      text: markdown.slice(0, MAX_PREVIEW_BYTES),
      isTruncated: markdown.length > MAX_PREVIEW_BYTES,
      isConverted: true,
    };
  }

  /** @param {Content} content */
  #contentView({ image, text, sheets, isTruncated, isConverted }) {
    if (image) return h("img.picture", { src: image, alt: fileName(this.#path) });
    if (text === undefined) return emptyState("There is no preview for this kind of file. Download it to open it.");
    if (!text) return emptyState("This file is empty.");
    return [
      isConverted && h("p.hint", "This is the text that the agent reads. Download the file for the original."),
      isTruncated && h("p.hint", `This is the first ${size(MAX_PREVIEW_BYTES)}. Download the file for the rest.`),
      sheets?.length && !this.showsSource ? this.#tables.view(sheets) : this.#textView(text, Boolean(isConverted)),
    ];
  }

  /** @param {string} text @param {boolean} isConverted */
  #textView(text, isConverted) {
    if (text.length > MAX_HIGHLIGHTED_CHARS) return preformatted(text);
    const folder = this.#path.slice(0, this.#path.lastIndexOf("/"));
    const isMarkdown = isConverted || (this.#kind === "markdown" && !this.showsSource);
    return isMarkdown ? markdown(text, { threadId: this.#threadId, folder }) : highlighted(this.#extension, text);
  }
}

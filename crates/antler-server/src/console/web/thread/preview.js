// Previews a thread's file according to its type. A model may have written the file, so nothing in it may execute.

import { fetchFile, fileName, imageUrl, listUploads, readBlob } from "../api/files.js";
import { h } from "../ui/dom.js";
import { size } from "../ui/format.js";
import { highlighted, markdown } from "../ui/markdown.js";
import { emptyState, preformatted } from "../ui/widgets.js";

/**
 * @typedef {object} Preview
 * @property {string} threadId
 * @property {string} path
 * @property {string} [image]
 * @property {string} [text]
 * @property {boolean} [isTruncated]
 * @property {boolean} [isMarkdownCopy] Whether this is the Markdown copy of the document that was asked for.
 */

const MAX_PREVIEW_BYTES = 2_000_000;
const MAX_HIGHLIGHTED_CHARS = 200_000;
const IMAGE_EXTENSIONS = ["png", "jpg", "jpeg", "gif", "webp", "avif", "bmp", "ico", "svg"];
const MARKDOWN_EXTENSIONS = ["md", "markdown"];
const HTML_EXTENSIONS = ["html", "htm"];

/** @param {string} path */
const extension = (path) => fileName(path).split(".").at(-1)?.toLowerCase() ?? "";

/** @param {string} path */
export const hasSource = (path) => [...MARKDOWN_EXTENSIONS, ...HTML_EXTENSIONS].includes(extension(path));

/** @param {string} threadId @param {string} path @returns {Promise<Preview>} */
export async function loadPreview(threadId, path) {
  if (IMAGE_EXTENSIONS.includes(extension(path))) return { threadId, path, image: await imageUrl(threadId, path) };
  const head = await (await fetchFile(threadId, path, { headers: { range: `bytes=0-${MAX_PREVIEW_BYTES}` } })).blob();
  const text = await readBlob(head, "readAsText");
  const isText = extension(path) !== "pdf" && !text.includes("\0");
  if (isText) return { threadId, path, text, isTruncated: head.size > MAX_PREVIEW_BYTES };
  const copy = (await listUploads(threadId)).find((upload) => upload.path === path)?.markdown_path;
  return copy ? { ...(await loadPreview(threadId, copy)), isMarkdownCopy: true } : { threadId, path };
}

/** @param {Preview} preview @param {boolean} showsSource */
export function previewView(preview, showsSource) {
  return [
    preview.isMarkdownCopy && h("p.hint", "This is the text that the agent reads. Download the file for the original."),
    preview.isTruncated && h("p.hint", `This is the first ${size(MAX_PREVIEW_BYTES)}. Download the file for the rest.`),
    contentView(preview, showsSource),
  ];
}

/** @param {Preview} preview @param {boolean} showsSource */
function contentView({ threadId, path, image, text }, showsSource) {
  if (image) return h("img.picture", { src: image, alt: fileName(path) });
  if (text === undefined) return emptyState("There is no preview for this kind of file. Download it to open it.");
  if (!text) return emptyState("This file is empty.");
  const kind = extension(path);
  if (HTML_EXTENSIONS.includes(kind) && !showsSource) {
    return [h("p.hint", "Scripts and outside content are off in this preview."), sandboxed(text)];
  }
  if (text.length > MAX_HIGHLIGHTED_CHARS) return preformatted(text);
  const folder = path.slice(0, path.lastIndexOf("/"));
  return MARKDOWN_EXTENSIONS.includes(kind) && !showsSource
    ? markdown(text, { threadId, folder })
    : highlighted(kind, text);
}

/**
 * Shows HTML in a sandboxed frame. A `srcdoc` frame inherits its parent's Content-Security-Policy, and the console's
 * forbids inline styles, so the frame is nested in mount.html, whose policy allows them.
 * @param {string} html
 */
function sandboxed(html) {
  /** @param {Event} event */
  const onload = ({ target }) => {
    const mount = /** @type {HTMLIFrameElement} */ (target).contentDocument;
    const frame = mount?.createElement("iframe");
    frame?.setAttribute("sandbox", "");
    if (frame) mount?.body.replaceChildren(Object.assign(frame, { title: "The file", srcdoc: html }));
  };
  return h("iframe", { key: html, title: "Preview", src: "/console/mount.html", onload });
}

// Displays Markdown, which the server renders to HTML. This is the only place where the console inserts markup.

import { api, connection, sleep } from "../api/client.js";
import { imageUrl, resolvePath } from "../api/files.js";
import { h, runAction } from "./dom.js";
import { copy } from "./widgets.js";

/** The minimum time between two renderings of a streaming reply. */
const RENDER_INTERVAL_MS = 40;
const RETRY_DELAY_MS = 2000;
const MAX_BATCH_CHARS = 500_000;

const rules = { createHTML: (/** @type {string} */ html) => html };
const policy = typeof trustedTypes === "undefined" ? rules : trustedTypes.createPolicy("markdown", rules);

/** @type {Set<MarkdownElement>} */
const stale = new Set();
let isRendering = false;

/**
 * @param {string} source
 * @param {{threadId: string, folder?: string}} [fileBase] Where linked files are looked up.
 */
export function markdown(source, fileBase) {
  return h("antler-markdown", { source, "data-thread": fileBase?.threadId, "data-folder": fileBase?.folder });
}

/** @param {string} language @param {string} code */
export function highlighted(language, code) {
  const longest = (code.match(/`+/g) ?? []).reduce((max, ticks) => Math.max(max, ticks.length), 2);
  const fence = "`".repeat(longest + 1);
  return markdown(`${fence}${language.replace(/\W/g, "")}\n${code.replace(/\n$/, "")}\n${fence}`);
}

class MarkdownElement extends HTMLElement {
  #source = "";
  /**
   * The HTML of each displayed block.
   * @type {string[]}
   */
  #blocks = [];

  get source() {
    return this.#source;
  }

  set source(source) {
    this.#source = source;
    stale.add(this);
    if (!isRendering) renderStale();
  }

  /**
   * Replaces only the blocks that changed, which preserves the user's text selection.
   * @param {string} html
   */
  showMarkup(html) {
    const template = document.createElement("template");
    template.innerHTML = policy.createHTML(html);
    const blocks = [...template.content.children];
    const markup = blocks.map((block) => block.outerHTML);
    let unchanged = 0;
    while (unchanged < markup.length && markup[unchanged] === this.#blocks[unchanged]) unchanged++;
    for (const old of [...this.children].slice(unchanged)) old.remove();
    for (const block of blocks.slice(unchanged)) {
      this.append(block);
      this.#addInteractivity(block);
    }
    this.#blocks = markup;
  }

  showSource() {
    this.replaceChildren(Object.assign(document.createElement("p"), { className: "raw", textContent: this.#source }));
    this.#blocks = [];
  }

  /** @param {Element} block */
  #addInteractivity(block) {
    /** @param {string} selector */
    const all = (selector) =>
      /** @type {HTMLElement[]} */ ([block, ...block.querySelectorAll(selector)].filter((it) => it.matches(selector)));
    for (const scrollable of all("pre > code, table")) scrollable.tabIndex = 0;
    for (const pre of all("pre")) {
      const code = pre.textContent;
      const onclick = () => runAction(() => copy(code));
      pre.append(
        Object.assign(document.createElement("button"), { className: "copy", ariaLabel: "Copy code", onclick }),
      );
    }
    for (const link of all("[data-file]")) {
      const path = resolvePath(link.dataset.file ?? "", this.dataset.folder);
      link.dataset.file = path;
      if (link instanceof HTMLImageElement) {
        imageUrl(this.dataset.thread ?? "", path).then(
          (url) => (link.src = url),
          (error) => (link.title = error.message),
        );
      }
    }
  }
}
customElements.define("antler-markdown", MarkdownElement);

async function renderStale() {
  isRendering = true;
  // Yield, so that the other elements of this redraw join the first batch.
  await Promise.resolve();
  while (stale.size) {
    const batch = takeBatch();
    try {
      /** @type {{texts: string[]}} */
      const { texts } = await api.post("/console/markdown", { texts: batch.map((it) => it.source.toWellFormed()) });
      for (const [index, element] of batch.entries()) element.showMarkup(texts[index] ?? "");
      await sleep(RENDER_INTERVAL_MS);
    } catch {
      // Show the raw text for now. It is rendered once the server is reachable again.
      for (const element of batch) {
        element.showSource();
        if (connection.isLost && element.isConnected) stale.add(element);
      }
      await sleep(RETRY_DELAY_MS);
    }
  }
  isRendering = false;
}

/** Takes the newest elements first, since they are the ones in view. */
function takeBatch() {
  const batch = [];
  let chars = 0;
  for (const element of [...stale].reverse()) {
    if (chars > MAX_BATCH_CHARS) break;
    chars += element.source.length;
    batch.push(element);
    stale.delete(element);
  }
  return batch;
}

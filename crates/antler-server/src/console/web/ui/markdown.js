// Displays Markdown, which the server renders to HTML. This is the only place where the console inserts markup.

import { api, connection, sleep } from "../api/client.js";
import { imageUrl, resolvePath } from "../api/files.js";
import { stripAnsi } from "./ansi.js";
import { h, runAction } from "./dom.js";
import { copy } from "./widgets.js";

/** The minimum time between two renderings of a streaming reply. */
const RENDER_INTERVAL_MS = 40;
const RETRY_DELAY_MS = 2000;
const MAX_BATCH_CHARS = 500_000;
/** The definition of a link or a footnote affects other blocks, so a text that has one is rendered whole. */
const DEFINITION_PATTERN = /^[ \t>]*\[[^\]\n]+\]:/m;

const rules = { createHTML: (/** @type {string} */ html) => html };
const policy = typeof trustedTypes === "undefined" ? rules : trustedTypes.createPolicy("markdown", rules);

/** @type {Set<MarkdownElement>} */
const staleElements = new Set();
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
  const longestBacktickRun = (code.match(/`+/g) ?? []).reduce((max, ticks) => Math.max(max, ticks.length), 2);
  const fence = "`".repeat(longestBacktickRun + 1);
  return markdown(`${fence}${language.replace(/\W/g, "")}\n${code.replace(/\n$/, "")}\n${fence}`);
}

/**
 * Renders Markdown incrementally. While the source is streaming, only its end is sent to the server. Later text cannot
 * change the blocks before the last one, so they are rendered once more and then never sent again. From then on, they
 * are called settled.
 */
class MarkdownElement extends HTMLElement {
  #source = "";
  /** The source without escape sequences. */
  #text = "";
  /**
   * The HTML of each displayed block.
   * @type {string[]}
   */
  #blocks = [];
  #settledLength = 0;
  #settledBlockCount = 0;
  /** The text before the last block, as of the last rendering. The next rendering settles it. */
  #beforeLastBlock = "";

  get source() {
    return this.#source;
  }

  set source(source) {
    this.#source = source;
    this.#text = stripAnsi(source).toWellFormed();
    staleElements.add(this);
    if (!isRendering) renderStale();
  }

  /** The two texts to render: the blocks that are to be settled, and the rest. */
  unsettledTexts() {
    if (!this.#text.startsWith(this.#beforeLastBlock) || DEFINITION_PATTERN.test(this.#text)) this.#unsettle();
    const cut = this.#beforeLastBlock.length;
    return [this.#text.slice(this.#settledLength, cut), this.#text.slice(cut)];
  }

  /**
   * @param {string[]} texts What `unsettledTexts` returned.
   * @param {string[]} markups The HTML of each text.
   * @param {number} lastBlockStart An index into the second text.
   */
  showMarkup([, unsettledText = ""], markups, lastBlockStart) {
    const [settling = [], unsettled = []] = markups.map(parseBlocks);
    this.#replaceUnsettled([...settling, ...unsettled]);
    this.#settledLength = this.#beforeLastBlock.length;
    this.#settledBlockCount += settling.length;
    this.#beforeLastBlock += unsettledText.slice(0, lastBlockStart);
  }

  showSource() {
    this.replaceChildren(Object.assign(document.createElement("p"), { className: "raw", textContent: this.#text }));
    this.#blocks = [];
    this.#unsettle();
  }

  #unsettle() {
    this.#settledLength = 0;
    this.#settledBlockCount = 0;
    this.#beforeLastBlock = "";
  }

  /**
   * Replaces only the blocks that changed, which preserves the user's text selection.
   * @param {Element[]} blocks
   */
  #replaceUnsettled(blocks) {
    const first = this.#settledBlockCount;
    const markup = blocks.map((block) => block.outerHTML);
    let unchanged = 0;
    while (unchanged < markup.length && markup[unchanged] === this.#blocks[first + unchanged]) unchanged++;
    for (const old of [...this.children].slice(first + unchanged)) old.remove();
    for (const block of blocks.slice(unchanged)) {
      this.append(block);
      this.#addInteractivity(block);
    }
    this.#blocks = [...this.#blocks.slice(0, first), ...markup];
  }

  /** @param {Element} block */
  #addInteractivity(block) {
    /** @param {string} selector */
    const selectAll = (selector) =>
      /** @type {HTMLElement[]} */ ([block, ...block.querySelectorAll(selector)].filter((it) => it.matches(selector)));
    for (const scrollable of selectAll('pre > code, table, math[display="block"]')) scrollable.tabIndex = 0;
    // The Content-Security-Policy forbids the `style` attribute, but allows the property.
    for (const styled of selectAll("math [data-style]")) styled.style.cssText = styled.dataset.style ?? "";
    for (const pre of selectAll("pre")) {
      const code = pre.textContent;
      const onclick = () => runAction(() => copy(code));
      pre.append(
        Object.assign(document.createElement("button"), { className: "copy", ariaLabel: "Copy code", onclick }),
      );
    }
    for (const link of selectAll("[data-file]")) {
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

/** @param {string} html */
function parseBlocks(html) {
  const template = document.createElement("template");
  template.innerHTML = policy.createHTML(html);
  return [...template.content.children];
}

async function renderStale() {
  isRendering = true;
  // Yield, so that the other elements of this redraw join the first batch.
  await Promise.resolve();
  while (staleElements.size) {
    const batch = takeBatch();
    try {
      /** @type {{texts: string[], last_block_starts: number[]}} */
      const rendered = await api.post("/console/markdown", { texts: batch.flatMap(({ texts }) => texts) });
      for (const { element, texts } of batch) {
        const [, lastBlockStart = 0] = rendered.last_block_starts.splice(0, texts.length);
        element.showMarkup(texts, rendered.texts.splice(0, texts.length), lastBlockStart);
      }
      await sleep(RENDER_INTERVAL_MS);
    } catch {
      // Show the raw text for now. It is rendered once the server is reachable again.
      for (const { element } of batch) {
        element.showSource();
        if (connection.isLost && element.isConnected) staleElements.add(element);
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
  for (const element of [...staleElements].reverse()) {
    if (chars > MAX_BATCH_CHARS) break;
    const texts = element.unsettledTexts();
    for (const text of texts) chars += text.length;
    batch.push({ element, texts });
    staleElements.delete(element);
  }
  return batch;
}

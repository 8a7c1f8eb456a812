// Shows a PDF as images of its pages. The server renders each page when it scrolls near the viewport.

import { api } from "../api/client.js";
import { fileUrl, readBlob } from "../api/files.js";
import { h, redraw } from "../ui/dom.js";
import { count } from "../ui/format.js";
import { RemoteData } from "../ui/remote-data.js";

const MAX_PAGES = 500;

export class PdfPages {
  #url;
  /** @type {Map<number, RemoteData<{pageCount: number, imageUrl: string}>>} */
  #pages = new Map();
  /** @type {Set<number>} */
  #visible = new Set();

  /** @param {string} threadId @param {string} path */
  constructor(threadId, path) {
    this.#url = fileUrl(threadId, "pages", path);
  }

  /** @param {unknown} version The version of the file. */
  view(version) {
    return this.#page(1).show(({ pageCount }) => {
      const numbers = Array.from({ length: Math.min(pageCount, MAX_PAGES) }, (_, index) => index + 1);
      return [
        numbers.map((number) => this.#pageView(number, pageCount, version)),
        pageCount > MAX_PAGES && h("p.hint", `These are the first ${MAX_PAGES} pages. Download the file for the rest.`),
      ];
    }, version);
  }

  /** @param {number} number @param {number} pageCount @param {unknown} version */
  #pageView(number, pageCount, version) {
    const page = this.#page(number);
    /** @param {{imageUrl: string}} rendered */
    const imageView = ({ imageUrl }) => h("img", { src: imageUrl, alt: `Page ${number}` });
    /** @param {HTMLElement} figure */
    const mounted = (figure) => {
      const onChange = (/** @type {IntersectionObserverEntry[]} */ entries) => {
        if (entries.at(-1)?.isIntersecting) this.#visible.add(number);
        else this.#visible.delete(number);
        redraw();
      };
      new IntersectionObserver(onChange, { root: figure.parentElement, rootMargin: "50%" }).observe(figure);
    };
    // `show` requests the page, so it is called only near the viewport. Other pages keep any image already loaded.
    const content = this.#visible.has(number) ? page.show(imageView, version) : page.value && imageView(page.value);
    return h(
      "figure.pdf-page",
      { mounted },
      h("div", content),
      h("figcaption.hint", `${count(number)} of ${count(pageCount)}`),
    );
  }

  /** @param {number} number */
  #page(number) {
    const page = this.#pages.get(number) ?? new RemoteData(() => this.#render(number));
    this.#pages.set(number, page);
    return page;
  }

  /** @param {number} number */
  async #render(number) {
    /** @type {{page_count: number, svg: string}} */
    const { page_count, svg } = await api.get(`${this.#url}?page=${number}`);
    const imageUrl = await readBlob(new Blob([svg], { type: "image/svg+xml" }), "readAsDataURL");
    return { pageCount: page_count, imageUrl };
  }
}

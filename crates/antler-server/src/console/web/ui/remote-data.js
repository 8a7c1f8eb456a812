// Data that a view loads from the server, with its loading and error states.

import { h, redraw } from "./dom.js";
import { errorMessage } from "./format.js";
import { button, errorBox, spinner } from "./widgets.js";

/** @import { Child } from "./dom.js" */

/** @template T */
export class RemoteData {
  /** @type {T | undefined} */
  value;
  #error = "";
  #load;
  #loadCount = 0;
  #shownLoadNumber = 0;
  /** @type {unknown} */
  #version;

  /** @param {() => Promise<T>} load */
  constructor(load) {
    this.#load = load;
  }

  /** Loads the value again. The previous value is shown in the meantime. */
  async reload() {
    const loadNumber = ++this.#loadCount;
    const [outcome] = await Promise.allSettled([this.#load()]);
    // Discard a result only if a newer one is already shown, not as soon as a newer load starts. Otherwise nothing
    // would ever be shown when loads take longer than the polling interval.
    if (loadNumber < this.#shownLoadNumber) return;
    this.#shownLoadNumber = loadNumber;
    if (outcome.status === "fulfilled") this.value = outcome.value;
    this.#error = outcome.status === "rejected" ? errorMessage(outcome.reason) : "";
    redraw();
  }

  /**
   * Renders the value with `view`. The value is loaded on first use, and again whenever `version` changes.
   * @param {(value: T) => Child} view
   * @param {unknown} [version]
   * @returns {Child}
   */
  show(view, version) {
    if (!this.#loadCount || version !== this.#version) this.reload();
    this.#version = version;
    if (this.#error)
      return errorBox(
        h("p", this.#error),
        button("Try again", () => this.reload()),
      );
    return this.value === undefined ? h("div.loading", spinner()) : view(this.value);
  }
}

// What the user has typed but not yet sent. It survives navigation and reloads, and is private to its tab.

import { inputListener } from "./widgets.js";

const STORAGE_PREFIX = "antler.drafts.";

/** @type {Map<string, Draft<object>>} */
const drafts = new Map();

/** @template {object} [Values=Record<string, string>] */
export class Draft {
  /** @type {Partial<Values>} */
  values;
  #storageKey;

  /**
   * Every caller gets the same object for a key, so a request that ends after its page has closed still clears the
   * draft that a later page shows.
   * @template {object} [Values=Record<string, string>]
   * @param {string} key
   * @returns {Draft<Values>}
   */
  static of(key) {
    if (!drafts.has(key)) drafts.set(key, new Draft(key));
    return /** @type {Draft<Values>} */ (drafts.get(key));
  }

  /** @private @param {string} key */
  constructor(key) {
    this.#storageKey = STORAGE_PREFIX + key;
    this.values = JSON.parse(sessionStorage.getItem(this.#storageKey) ?? "{}");
  }

  get isEmpty() {
    return Object.values(this.values).every((value) => value === undefined);
  }

  /** @param {Partial<Values>} changes */
  update(changes) {
    this.values = { ...this.values, ...changes };
    sessionStorage.setItem(this.#storageKey, JSON.stringify(this.values));
  }

  clear() {
    this.values = {};
    sessionStorage.removeItem(this.#storageKey);
  }
}

/**
 * The props that keep a control's value in a draft.
 * @param {Draft} draft
 * @param {string} name
 * @param {string | null} [initial] The value until the user changes it.
 */
export function bind(draft, name, initial) {
  const unchanged = initial ?? "";
  const oninput = inputListener((value) => draft.update({ [name]: value === unchanged ? undefined : value }));
  return { name, value: draft.values[name] ?? unchanged, oninput };
}

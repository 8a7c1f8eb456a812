// The user's threads, newest first.

import { catalog } from "../api/catalog.js";
import { api } from "../api/client.js";
import { plainText } from "../thread/messages.js";
import { redraw } from "../ui/dom.js";
import { errorMessage } from "../ui/format.js";

const PAGE_SIZE = 50;
const MAX_PER_REQUEST = 1000;
const MAX_TITLE_CHARS = 100;

export const UNTITLED = "New chat";
export const SUMMARY_FIELDS = ["thread_id", "status", "updated_at", "state_updated_at"];

/**
 * The letters that Unicode does not decompose into a plain letter and an accent.
 * @type {Record<string, string>}
 */
const PLAIN_LETTERS = { æ: "ae", đ: "d", ħ: "h", ı: "i", ł: "l", ø: "o", œ: "oe", ß: "ss", ς: "σ" };

/**
 * Removes the differences that a search ignores: case and accents.
 * @param {string} text
 */
function foldForSearch(text) {
  const unaccented = text.normalize("NFKD").replace(/[\p{Mark}&&\p{Diacritic}]/gv, "");
  return unaccented.toLowerCase().replace(/\P{ASCII}/gu, (letter) => PLAIN_LETTERS[letter] ?? letter);
}

class Threads {
  /** @type {ThreadSummary[] | undefined} */
  #listed;
  /**
   * Cached titles, each with the `state_updated_at` at which it was read.
   * @type {Map<string, {title: string, version: string, graphId: unknown}>}
   */
  #titles = new Map();
  /**
   * Renaming updates a thread, which would move it to the top of the list and out of view. A renamed thread therefore
   * keeps its previous sort time until its next update.
   * @type {Map<string, {sortTime: string, renamedAt?: string}>}
   */
  #renames = new Map();
  #requestedCount = PAGE_SIZE;
  #latestRefreshNumber = 0;
  #shownRefreshNumber = 0;
  #drawnJson = "";
  query = "";
  hasMore = false;
  error = "";

  /** The threads whose title contains every word of the query. */
  get matching() {
    if (!this.query) return this.#listed;
    const words = foldForSearch(this.query).split(/\s+/);
    return this.#listed?.filter(({ thread_id }) => {
      const title = foldForSearch(this.title(thread_id) ?? "");
      return words.every((word) => title.includes(word));
    });
  }

  /** @param {string} id */
  title(id) {
    const cached = this.#titles.get(id);
    if (!cached) return undefined;
    return cached.title || (this.#hostedGraph(id) ?? UNTITLED);
  }

  /**
   * The id of the thread's graph, if it is one of the project's own graphs.
   * @param {string} id
   */
  #hostedGraph(id) {
    const graphId = this.#titles.get(id)?.graphId;
    return catalog.value?.assistants.find((it) => it.isHosted && it.graph_id === graphId)?.graph_id;
  }

  /** @param {string} query */
  async search(query) {
    const startsSearch = query && !this.query;
    this.query = query;
    if (startsSearch) await this.refresh();
  }

  showMore() {
    this.#requestedCount = this.#limit + (this.query ? MAX_PER_REQUEST : PAGE_SIZE);
    return this.refresh();
  }

  /** @param {string} id @param {string} title */
  async rename(id, title) {
    const thread = this.#listed?.find((it) => it.thread_id === id);
    const sortTime = thread ? this.#sortTime(thread) : new Date().toISOString();
    this.#renames.set(id, { sortTime });
    try {
      await this.#saveTitle(id, title);
      /** @type {ThreadSummary[]} */
      const [renamed] = await api.post("/threads/search", { ids: [id], select: SUMMARY_FIELDS });
      this.#renames.set(id, { sortTime, renamedAt: renamed?.updated_at });
    } catch (error) {
      this.#renames.delete(id);
      throw error;
    }
    await this.refresh();
  }

  /** @param {string} id */
  async delete(id) {
    await api.delete(`/threads/${id}`);
    await this.refresh();
  }

  async refresh() {
    const refreshNumber = ++this.#latestRefreshNumber;
    try {
      const limit = this.#limit;
      const listed = await this.#list(limit + 1);
      // Refreshes can overlap. This result is discarded if a newer one is already shown, but not if that one is still
      // loading, because callers expect a fresh list when this method returns.
      if (refreshNumber < this.#shownRefreshNumber) return;
      this.#shownRefreshNumber = refreshNumber;
      this.#listed = listed
        .slice(0, limit)
        .sort((a, b) => Date.parse(this.#sortTime(b)) - Date.parse(this.#sortTime(a)));
      this.hasMore = listed.length > limit;
      this.error = "";
    } catch (error) {
      this.error = errorMessage(error);
    }
    const json = JSON.stringify([this.#listed, this.error]);
    if (json !== this.#drawnJson) redraw();
    this.#drawnJson = json;
  }

  /**
   * The state of a project's own graph has no place for a title, and writing to it would drop a pending interrupt. So
   * that thread's title is kept in its metadata.
   * @param {string} id
   * @param {string} title
   */
  async #saveTitle(id, title) {
    const cached = this.#titles.get(id);
    if (cached && this.#hostedGraph(id)) {
      await api.patch(`/threads/${id}`, { metadata: { console_title: title } });
      cached.title = title;
    } else {
      await api.post(`/threads/${id}/state`, { values: { title } });
    }
  }

  /** @param {ThreadSummary} thread */
  #sortTime({ thread_id, updated_at }) {
    const rename = this.#renames.get(thread_id);
    // `renamedAt` is unset while the rename is in flight.
    const keepsPlace = rename && (rename.renamedAt === undefined || rename.renamedAt === updated_at);
    return keepsPlace ? rename.sortTime : updated_at;
  }

  get #limit() {
    return Math.max(this.#requestedCount, this.query ? MAX_PER_REQUEST : 0);
  }

  /** @param {number} maxCount */
  async #list(maxCount) {
    /** @type {Map<string, ThreadSummary>} */
    const listed = new Map();
    for (let offset = 0; offset < maxCount; offset += MAX_PER_REQUEST) {
      const limit = Math.min(maxCount - offset, MAX_PER_REQUEST);
      /** @type {ThreadSummary[]} */
      const page = await api.post("/threads/search", { offset, limit, select: SUMMARY_FIELDS });
      await this.#readTitles(page);
      for (const thread of page) listed.set(thread.thread_id, thread);
      if (page.length < limit) break;
    }
    return [...listed.values()];
  }

  /**
   * To return a title the server loads the thread's whole history, so only titles that may have changed are requested.
   * @param {ThreadSummary[]} threads
   */
  async #readTitles(threads) {
    const changed = threads.filter((it) => this.#titles.get(it.thread_id)?.version !== it.state_updated_at);
    if (!changed.length) return;
    /** @type {(ThreadSummary & {extracted: Json & {firstMessage: Message["content"] | null}})[]} */
    const found = await api.post("/threads/search", {
      ids: changed.map((thread) => thread.thread_id),
      limit: changed.length,
      select: SUMMARY_FIELDS,
      extract: {
        title: "values.title",
        customTitle: "metadata.console_title",
        graphId: "metadata.graph_id",
        firstMessage: "values.messages[0].content",
      },
    });
    for (const { thread_id, state_updated_at, extracted } of found) {
      const excerpt = plainText(extracted.firstMessage ?? "").slice(0, MAX_TITLE_CHARS);
      const title = String(extracted.customTitle || extracted.title || excerpt).trim();
      this.#titles.set(thread_id, { title, version: state_updated_at, graphId: extracted.graphId });
    }
  }
}

export const threads = new Threads();

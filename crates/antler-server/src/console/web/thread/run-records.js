// Loads two things that the chat shows but that are stored only in runs' spans, not in the thread's messages: the
// partial replies of failed model calls, and subagents' calls.

import { ApiError, api, connection } from "../api/client.js";
import { redraw } from "../ui/dom.js";
import { reportError } from "../ui/toasts.js";

/** @import { Conversation } from "./conversation.js" */

/** @typedef {{runId: string, endedAt: string, text: string, reason: string}} PartialReply */

const MAX_FAILED_RUNS = 100;

/** @type {WeakMap<Conversation, RunRecords>} */
const instances = new WeakMap();

/** @param {Conversation} conversation */
export function runRecords(conversation) {
  const records = instances.get(conversation) ?? new RunRecords(conversation);
  instances.set(conversation, records);
  return records;
}

/** @param {string} threadId @param {string} runId @returns {Promise<Span[]>} */
export async function fetchSpans(threadId, runId) {
  return (await api.get(`/api/threads/${threadId}/runs/${runId}/spans`)).spans;
}

class RunRecords {
  /** Incremented whenever something has been loaded, to invalidate memoised views. */
  version = 0;
  #conversation;
  /**
   * The partial reply of each failed run, by run id. The value is null if the run failed before it wrote any text.
   * @type {Map<string, PartialReply | null>}
   */
  #partialReplies = new Map();
  /** @type {Map<string, Span[]>} */
  #subagentSpans = new Map();
  /** @type {Set<string>} */
  #requestedKeys = new Set();

  /** @param {Conversation} conversation */
  constructor(conversation) {
    this.#conversation = conversation;
  }

  /** Loads the partial replies when the thread opens, and again after each failure. */
  refresh() {
    const { run } = this.#conversation;
    if (!run) return;
    // `#loadOnce` skips a key that it has seen. A run that has just failed supplies a new key, which forces a reload.
    const key = run.status === "error" ? run.run_id : "failed runs";
    this.#loadOnce(key, () => this.#loadPartialReplies());
  }

  /** The partial replies of the displayed branch, oldest first, by the id of the message that each follows. */
  partialReplies() {
    const { history } = this.#conversation;
    const replies = [...this.#partialReplies.values()].filter((reply) => reply !== null);
    replies.sort((one, other) => one.endedAt.localeCompare(other.endedAt));
    return Map.groupBy(replies, ({ endedAt }) => {
      // The newest checkpoint at the time of the failure is the one that the model was answering.
      let checkpoint = history.checkpoints.findLast((it) => it.created_at <= endedAt);
      if (!checkpoint || !history.branch.has(checkpoint)) return undefined;
      while (checkpoint && !checkpoint.messages.length) checkpoint = history.parent(checkpoint);
      return checkpoint?.messages.at(-1)?.id;
    });
  }

  /**
   * The spans inside a finished tool call. They are loaded on first use.
   * @param {string} runId
   * @param {string} callId
   */
  subagentSpans(runId, callId) {
    const key = `${runId}/${callId}`;
    this.#loadOnce(key, async () => {
      const spans = await fetchSpans(this.#conversation.id, runId);
      // A call that was resumed after a restart has a span for each attempt.
      const parentIds = spans.filter((span) => span.tool_call_id === callId).map((span) => span.id);
      const inner = spans.filter(({ parent_id = -1 }) => parentIds.includes(parent_id));
      this.#subagentSpans.set(key, inner);
    });
    return this.#subagentSpans.get(key) ?? [];
  }

  async #loadPartialReplies() {
    const { id } = this.#conversation;
    /** @type {Pick<Run, "run_id" | "updated_at">[]} */
    const runs = await api.get(`/threads/${id}/runs?status=error&limit=${MAX_FAILED_RUNS}&select=run_id,updated_at`);
    for (const { run_id: runId, updated_at: endedAt } of runs) {
      if (this.#partialReplies.has(runId)) continue;
      const spans = await fetchSpans(id, runId);
      // A span with a `purpose` is a call outside the conversation, such as for a title. One with a parent is nested.
      const call = spans.findLast((span) => span.kind === "model" && !span.purpose && span.parent_id === undefined);
      const { partial_text: text, error: reason = "" } = call ?? {};
      this.#partialReplies.set(runId, text ? { runId, endedAt, text, reason } : null);
    }
  }

  /** @param {string} key @param {() => Promise<void>} load */
  async #loadOnce(key, load) {
    if (this.#requestedKeys.has(key) || connection.isLost) return;
    this.#requestedKeys.add(key);
    try {
      await load();
    } catch (error) {
      // A 404 is expected: a run can be deleted while its messages remain, and a copied thread has no runs.
      const isDeleted = error instanceof ApiError && error.status === 404;
      if (connection.isLost) this.#requestedKeys.delete(key);
      else if (!isDeleted) reportError(error);
    }
    this.version++;
    redraw();
  }
}

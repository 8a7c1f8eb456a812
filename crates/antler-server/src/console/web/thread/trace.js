// Accumulates a run's events into its messages so far, and the start and end of each tool call.

import { plainText } from "./messages.js";

/** The stream modes whose events `Trace` reads. */
export const STREAM_MODES = ["messages-tuple", "updates", "tools", "custom"];

const SUBAGENT_EVENT_NAME = /^(\w+)\|tools:(.*)$/s;

/** The work of one agent: the lead, or a subagent. */
export class Trace {
  /**
   * An unfinished reply has the type `AIMessageChunk`.
   * @type {Map<string, Message>}
   */
  messages = new Map();
  /**
   * The subagents' traces, by the id of the tool call that started each subagent.
   * @type {Map<string, Trace>}
   */
  subagents = new Map();
  /** @type {State} */
  values = {};
  /** Why the model is slow to answer, such as a retry. */
  notice = "";
  /**
   * When each tool call started and ended, by its id.
   * @type {Map<string, {start: number, end?: number}>}
   */
  toolTimes = new Map();
  /** The id of the reply that is being streamed. */
  #openReplyId = "";

  /** @param {RunEvent} event */
  apply(event) {
    const { name, data, at } = event;
    const [, innerName, callId] = SUBAGENT_EVENT_NAME.exec(name) ?? [];
    if (innerName && callId) this.#subagent(callId).apply({ ...event, name: innerName });
    else if (name === "metadata") this.#startAttempt();
    else if (name === "messages") this.#applyMessage(/** @type {[Message]} */ (data)[0]);
    else if (name === "updates") this.#applyUpdates(/** @type {Record<string, State>} */ (data));
    else if (name === "tools") this.#applyToolEvent(/** @type {ToolEvent} */ (data), at);
    else if (name === "custom") this.#applyCustomEvent(/** @type {CustomEventData} */ (data ?? {}));
  }

  /**
   * Starts an attempt. After a crash, a run resumes from its last checkpoint and streams the remaining messages again
   * under new ids. A subagent resumes from its last step, and does not stream its finished messages again.
   */
  #startAttempt() {
    this.messages.clear();
    for (const { messages } of this.subagents.values()) {
      for (const { id, type } of messages.values()) if (type === "AIMessageChunk") messages.delete(id);
    }
  }

  /** @param {string} callId */
  #subagent(callId) {
    const subagent = this.subagents.get(callId) ?? new Trace();
    this.subagents.set(callId, subagent);
    return subagent;
  }

  /** @param {Message} message */
  #applyMessage(message) {
    this.notice = "";
    if (message.type !== "AIMessageChunk") {
      this.messages.set(message.id, message);
      return;
    }
    // A new reply that begins before the last one has ended is a retry, which replaces it.
    const isRetry = this.#openReplyId !== message.id && this.messages.get(this.#openReplyId)?.type === "AIMessageChunk";
    if (isRetry) this.messages.delete(this.#openReplyId);
    this.#openReplyId = message.chunk_position === "last" ? "" : message.id;
    this.messages.set(message.id, withChunk(this.messages.get(message.id), message));
  }

  /** @param {Record<string, State>} updates */
  #applyUpdates(updates) {
    // A user's own graph may write anything under these keys, such as one message rather than a list.
    for (const { messages, todos, artifacts } of Object.values(updates).filter(Boolean)) {
      for (const message of [messages].flat()) if (message?.id && message.type) this.messages.set(message.id, message);
      if (Array.isArray(todos)) this.values.todos = todos;
      if (Array.isArray(artifacts)) this.values.artifacts = [...(this.values.artifacts ?? []), ...artifacts];
    }
  }

  /**
   * @typedef {{event: string, toolCallId: string}} ToolEvent
   * @param {ToolEvent} event
   * @param {number} at
   */
  #applyToolEvent({ event, toolCallId }, at) {
    const times = this.toolTimes.get(toolCallId);
    if (event === "on_tool_start") this.toolTimes.set(toolCallId, { start: at });
    else if (times) times.end = at;
  }

  /**
   * @typedef {{type?: string, task_id?: string, message?: unknown}} CustomEventData
   * @param {CustomEventData} data
   */
  #applyCustomEvent({ type, task_id = "", message }) {
    if (type === "llm_retry" || type === "llm_fallback") this.notice = String(message);
    if (type === "task_started") this.#subagent(task_id);
    if (type === "task_running")
      this.#subagent(task_id).#applyUpdates({ task: { messages: [/** @type {Message} */ (message)] } });
  }
}

/** @param {Message | undefined} reply @param {Message} chunk @returns {Message} */
function withChunk(reply, chunk) {
  const calls = [...(reply?.tool_calls ?? [])];
  for (const { index, id, name, args } of chunk.tool_call_chunks ?? []) {
    const call = calls[index];
    calls[index] = {
      id: id ?? call?.id ?? "",
      name: `${call?.name ?? ""}${name ?? ""}`,
      args: `${call?.args ?? ""}${args}`,
    };
  }
  const reasoning = [reply, chunk].map((part) => part?.additional_kwargs?.reasoning_content ?? "").join("");
  return {
    id: chunk.id,
    type: "AIMessageChunk",
    content: plainText(reply?.content ?? "") + plainText(chunk.content),
    additional_kwargs: { reasoning_content: reasoning },
    tool_calls: calls,
  };
}

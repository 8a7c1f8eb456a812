// Accumulates a run's events into its messages so far, and the start and end of each model call and tool call.

import { isFailure, plainText } from "./messages.js";

/**
 * @typedef {object} Span
 * @property {"model" | "tool"} kind
 * @property {string} id The id of the reply or of the tool call.
 * @property {string} name
 * @property {number} start
 * @property {number} [end]
 * @property {unknown} [input]
 * @property {TokenCount | null} [usage]
 * @property {boolean} [hasFailed]
 */

/** The stream modes that a trace is made from. */
export const STREAM_MODES = ["messages-tuple", "updates", "tools", "custom"];

const SUBAGENT_EVENT_NAME = /^(\w+)\|tools:(.*)$/s;

/** The work of one agent: the lead, or a subagent. */
export class Trace {
  /**
   * An unfinished reply has the type `AIMessageChunk`.
   * @type {Map<string, Message>}
   */
  messages = new Map();
  /** @type {Span[]} */
  spans = [];
  /**
   * The subagents' traces, by the id of the tool call that started each subagent.
   * @type {Map<string, Trace>}
   */
  subagents = new Map();
  /** @type {State} */
  values = {};
  /** Why the model is slow to answer, such as a retry. */
  notice = "";
  /** No event marks the start of a model call, so the end of the previous step is used. */
  #lastStepEnd = 0;

  /** @param {string} callId */
  toolSpan(callId) {
    return this.spans.findLast((span) => span.kind === "tool" && span.id === callId);
  }

  /** @param {RunEvent} event */
  apply(event) {
    const { name, data, at } = event;
    const [, innerName, callId] = SUBAGENT_EVENT_NAME.exec(name) ?? [];
    if (innerName && callId) this.#subagent(callId, at).apply({ ...event, name: innerName });
    else if (name === "metadata") this.#startAttempt(at);
    else if (name === "messages") this.#applyMessage(/** @type {[Message]} */ (data)[0], at);
    else if (name === "updates") this.#applyUpdates(/** @type {Record<string, State>} */ (data));
    else if (name === "tools") this.#applyToolEvent(/** @type {ToolEvent} */ (data), at);
    else if (name === "custom") this.#applyCustomEvent(/** @type {CustomEventData} */ (data ?? {}), at);
  }

  /**
   * Starts an attempt. After a crash, a run resumes from its last checkpoint and streams the remaining messages again
   * under new ids.
   * @param {number} at
   */
  #startAttempt(at) {
    this.messages.clear();
    this.spans = this.spans.filter((span) => span.end);
    this.#lastStepEnd = at;
    for (const subagent of this.subagents.values()) subagent.#startAttempt(at);
  }

  /** @param {string} callId @param {number} at */
  #subagent(callId, at) {
    let subagent = this.subagents.get(callId);
    if (!subagent) {
      subagent = new Trace();
      subagent.#startAttempt(at);
      this.subagents.set(callId, subagent);
    }
    return subagent;
  }

  /** @param {Message} message @param {number} at */
  #applyMessage(message, at) {
    this.notice = "";
    if (message.type !== "AIMessageChunk") {
      this.messages.set(message.id, message);
      const toolSpan = this.toolSpan(message.tool_call_id ?? "");
      if (toolSpan) toolSpan.hasFailed = isFailure(message);
      this.#lastStepEnd = at;
      return;
    }
    this.messages.set(message.id, withChunk(this.messages.get(message.id), message));
    const span = this.#modelSpan(message.id);
    if (message.chunk_position === "last") {
      Object.assign(span, {
        end: at,
        usage: message.usage_metadata,
        name: message.response_metadata?.model_name ?? "",
      });
      this.#lastStepEnd = at;
    }
  }

  /** @param {string} id */
  #modelSpan(id) {
    const last = this.spans.at(-1);
    if (last?.id === id) return last;
    if (last?.kind === "model" && !last.end) {
      // The previous reply was cut off, and the model call was retried.
      this.messages.delete(last.id);
      this.spans.pop();
    }
    /** @type {Span} */
    const span = { kind: "model", id, name: "", start: this.#lastStepEnd };
    this.spans.push(span);
    return span;
  }

  /** @param {Record<string, State>} updates */
  #applyUpdates(updates) {
    for (const { messages = [], todos, artifacts = [] } of Object.values(updates).filter(Boolean)) {
      for (const message of messages) this.messages.set(message.id, message);
      if (todos) this.values.todos = todos;
      this.values.artifacts = [...(this.values.artifacts ?? []), ...artifacts];
    }
  }

  /**
   * @typedef {{event: string, toolCallId: string, name: string, input?: unknown}} ToolEvent
   * @param {ToolEvent} event
   * @param {number} at
   */
  #applyToolEvent({ event, toolCallId: id, name, input }, at) {
    if (event === "on_tool_start") {
      this.spans.push({ kind: "tool", id, name, input, start: at });
      return;
    }
    const span = this.toolSpan(id);
    if (span) span.end = at;
  }

  /**
   * @typedef {{type?: string, task_id?: string, message?: unknown}} CustomEventData
   * @param {CustomEventData} data
   * @param {number} at
   */
  #applyCustomEvent({ type, task_id = "", message }, at) {
    if (type === "llm_retry" || type === "llm_fallback") this.notice = String(message);
    if (type === "task_started") this.#subagent(task_id, at);
    if (type === "task_running")
      this.#subagent(task_id, at).#applyUpdates({ task: { messages: [/** @type {Message} */ (message)] } });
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

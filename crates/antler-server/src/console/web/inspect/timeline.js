// A run's model calls, tool calls and subagents, as bars on a shared time axis.

import { api } from "../api/client.js";
import { describeCall } from "../chat/calls.js";
import { isFailure } from "../thread/messages.js";
import { h } from "../ui/dom.js";
import { count, duration } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { badge, emptyState } from "../ui/widgets.js";

/** @import { Conversation } from "../thread/conversation.js" */
/** @import { Span, Trace } from "../thread/trace.js" */
/** @import { Child } from "../ui/dom.js" */

/** @param {Run} run @param {Span[]} spans @param {Map<string, Trace>} [subagents] */
export function timelineView(run, spans, subagents) {
  if (!spans.length) return emptyState("No call has been answered.");
  const isLive = run.status === "running";
  const first = spans.reduce((time, span) => Math.min(time, span.start), Infinity);
  const last = spans.reduce(
    (time, span) => Math.max(time, span.end ?? 0),
    isLive ? Date.now() : Date.parse(run.updated_at),
  );
  const percent = (/** @type {number} */ time) => `${(100 * time) / Math.max(last - first, 1)}%`;

  /** @param {Span} span @param {boolean} isNested @returns {Child} */
  const row = (span, isNested) => {
    const { kind, name, start, end, usage, hasFailed } = span;
    const { iconName, detail } = describeCall({ name, args: span.input });
    const style = `margin-left: min(${percent(start - first)}, 100% - 3px); width: ${percent((end ?? last) - start)}`;
    return [
      h(
        "li",
        { "data-kind": kind, "data-nested": isNested },
        h(
          "span.line",
          icon(kind === "model" ? "spark" : iconName),
          h("strong", kind === "model" ? "model" : name),
          h("span.clipped", kind === "model" ? name : detail),
          hasFailed && badge("Failed", "bad"),
        ),
        h("span.track", h("span", { style })),
        h("span.meta.tokens", usage && `${count(usage.input_tokens)} in, ${count(usage.output_tokens)} out`),
        h("span.meta", end ? duration(end - start) : isLive ? "running" : "cut off"),
      ),
      !isNested && subagents?.get(span.id)?.spans.map((inner) => row(inner, true)),
    ];
  };
  return h(
    "ol.timeline",
    spans.map((span) => row(span, false)),
  );
}

/**
 * Estimates the spans from checkpoints, for a run whose events have expired or do not include its calls.
 * @param {Conversation} conversation
 * @param {Run} run
 */
export async function spansFromCheckpoints({ id, history }, run) {
  const steps = history.runCheckpoints(run.run_id).filter((checkpoint) => checkpoint.source === "loop");
  if (!steps.length) return [];
  /** @type {Snapshot} */
  const { values } = await api.get(`/threads/${id}/state/${steps.at(-1)?.checkpoint_id}`);
  const messages = new Map(values.messages?.map((message) => [message.id, message]));
  const calls = new Map(values.messages?.flatMap((message) => message.tool_calls ?? []).map((call) => [call.id, call]));
  return steps.flatMap((step) => {
    const before = history.parent(step);
    const start = Math.max(Date.parse(before?.created_at ?? run.created_at), Date.parse(run.created_at));
    const added = step.messages.flatMap(({ id }) => messages.get(id) ?? []);
    // Keep only the node's own messages: the `tools` step also rewrites a reply whose calls the user edited.
    const own = added.filter(({ type }) => type === (before?.next.includes("tools") ? "tool" : "ai"));
    return own.map((message) => ({ ...describeMessage(message, calls), start, end: Date.parse(step.created_at) }));
  });
}

/** @param {Message} message @param {Map<string, ToolCall>} calls @returns {Omit<Span, "start">} */
function describeMessage(message, calls) {
  const { id, type, name, tool_call_id = "", usage_metadata, response_metadata } = message;
  if (type === "ai") return { kind: "model", id, name: response_metadata?.model_name ?? "", usage: usage_metadata };
  return { kind: "tool", id, name: name ?? "", input: calls.get(tool_call_id)?.args, hasFailed: isFailure(message) };
}

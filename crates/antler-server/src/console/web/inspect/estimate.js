// Estimates the spans of a run from its checkpoints, for runs from server versions that recorded no spans.

import { api } from "../api/client.js";
import { describeCall } from "../chat/calls.js";
import { isFailure } from "../thread/messages.js";

/** @import { Conversation } from "../thread/conversation.js" */

/** @param {Conversation} conversation @param {Run} run @returns {Promise<Span[]>} */
export async function spansFromCheckpoints({ id, history }, run) {
  const steps = history.runCheckpoints(run.run_id).filter((checkpoint) => checkpoint.source === "loop");
  if (!steps.length) return [];
  /** @type {Snapshot} */
  const { values } = await api.get(`/threads/${id}/state/${steps.at(-1)?.checkpoint_id}`);
  const messages = new Map(values.messages?.map((message) => [message.id, message]));
  const calls = new Map(values.messages?.flatMap((message) => message.tool_calls ?? []).map((call) => [call.id, call]));
  const spans = steps.flatMap((step) => {
    const before = history.parent(step);
    const started_at = before?.run_id === run.run_id ? before.created_at : run.created_at;
    const added = step.messages.flatMap(({ id }) => messages.get(id) ?? []);
    // Keep only the node's own messages: the `tools` step also rewrites a reply whose calls the user edited.
    const nodeMessageType = before?.next.includes("tools") ? "tool" : "ai";
    const nodeMessages = added.filter(({ type }) => type === nodeMessageType);
    return nodeMessages.map((message) => ({
      ...describeMessage(message, calls),
      started_at,
      ended_at: step.created_at,
    }));
  });
  return spans.map((span, index) => ({ ...span, id: index }));
}

/** @param {Message} message @param {Map<string, ToolCall>} calls @returns {Omit<Span, "id" | "started_at">} */
function describeMessage(message, calls) {
  const { type, tool_call_id = "", usage_metadata, response_metadata } = message;
  if (type === "ai") {
    const { input_tokens, output_tokens } = usage_metadata ?? {};
    return { kind: "model", name: response_metadata?.model_name, outcome: "success", input_tokens, output_tokens };
  }
  const name = message.name ?? "";
  const { detail } = describeCall({ name, args: calls.get(tool_call_id)?.args });
  return { kind: "tool", name, description: detail, outcome: isFailure(message) ? "error" : "success" };
}

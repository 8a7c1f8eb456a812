// An agent's replies: their reasoning, text and tool calls. A subagent's messages are nested under its `task` call.

import { fileButton } from "../thread/file-panel.js";
import { isFailure, plainText } from "../thread/messages.js";
import { h } from "../ui/dom.js";
import { duration } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { markdown } from "../ui/markdown.js";
import { badge, button, collapsible, preformatted, spinner } from "../ui/widgets.js";
import { argumentsView, describeCall } from "./calls.js";

/** @import { Conversation } from "../thread/conversation.js" */
/** @import { Trace } from "../thread/trace.js" */
/** @import { Child } from "../ui/dom.js" */

/**
 * @typedef {object} ReplyContext
 * @property {Conversation} conversation
 * @property {boolean} isLast Whether this is the thread's last turn.
 * @property {boolean} isLive
 * @property {Trace} [subagent] The subagent that wrote these messages. Absent for the lead agent.
 *
 * @typedef {{reply: Message, call: ToolCall, result?: Message}} Step
 */

/** @type {Record<string, string>} */
const FINISH_REASON_NOTES = {
  cancelled: "Stopped",
  length: "Cut off at the model’s output limit",
  content_filter: "Cut off by the provider’s content filter",
};

/** @param {Message[]} messages @param {ReplyContext} replyContext @returns {Child} */
export function replyViews(messages, replyContext) {
  return messages.map((reply, index) => {
    if (reply.type !== "ai" && reply.type !== "AIMessageChunk") return null;
    const text = plainText(reply.content);
    const reasoning = reply.additional_kwargs?.reasoning_content;
    const calls = [...(reply.tool_calls ?? []), ...(reply.invalid_tool_calls ?? [])].filter(Boolean);
    const results = resultsAfter(messages, index);
    const isThinking = replyContext.isLive && reply.type === "AIMessageChunk" && !text && !calls.length;
    const fileBase = { threadId: replyContext.conversation.id };
    const isBlank = reply.type === "ai" && !text.trim() && !calls.length;
    const note =
      FINISH_REASON_NOTES[reply.response_metadata?.finish_reason ?? ""] ?? (isBlank && "The model’s answer was empty");
    return [
      reasoning &&
        collapsible("reasoning", `${reply.id}/reasoning`, [icon("spark"), isThinking ? "Thinking…" : "Reasoning"], () =>
          markdown(reasoning, fileBase),
        ),
      text.trim() && markdown(text, fileBase),
      note && h("p.hint", note),
      calls.map((call) => callView({ reply, call, result: results.get(call.id) }, replyContext)),
    ];
  });
}

/**
 * The tool results that directly follow the reply at `index`, by call id. The search stops there because some providers
 * reuse call ids in later replies.
 * @param {Message[]} messages
 * @param {number} index
 */
function resultsAfter(messages, index) {
  /** @type {Map<string | undefined, Message>} */
  const results = new Map();
  for (let next = index + 1; ; next++) {
    const message = messages[next];
    if (message?.type !== "tool") return results;
    results.set(message.tool_call_id, message);
  }
}

/** @param {Step} step @param {ReplyContext} replyContext */
function callView(step, replyContext) {
  const { call, result } = step;
  if (result && !isFailure(result) && typeof call.args !== "string") {
    if (call.name === "ask_clarification") return clarificationView(call.args, result, replyContext);
    if (call.name === "present_files") {
      const requestedPaths = String(call.args.filepaths);
      const paths = replyContext.conversation.artifacts.filter((path) => requestedPaths.includes(path));
      if (paths.length) return h("div.file-list.presented", paths.map(fileButton));
    }
  }
  return stepView(step, replyContext);
}

/** @param {Step} step @param {ReplyContext} replyContext */
function stepView(step, replyContext) {
  const { reply, call, result } = step;
  const { conversation } = replyContext;
  const runId = conversation.history.origin((result ?? reply).id)?.run_id;
  const isSaved = Boolean(result && runId);
  const leadTrace = replyContext.isLive && !isSaved ? conversation.liveTrace : conversation.trace(runId);
  const trace = replyContext.subagent ?? leadTrace;
  const subagent = trace?.subagents.get(call.id);
  const isRunning = replyContext.isLive && !result;
  const { iconName, detail } = describeCall(call);
  const summary = [
    isRunning ? spinner() : icon(iconName),
    h("strong", call.name),
    h("span.clipped", detail),
    outcomeBadge(step, replyContext),
    h("span.meta", callDuration(step, trace, replyContext)),
  ];
  /** @param {Message[]} messages */
  const nested = (messages) =>
    h("div.subagent", replyViews(messages, { ...replyContext, isLive: isRunning, subagent }));
  const subagentMessages = [...(subagent?.messages.values() ?? [])];
  const body = () => {
    if (runId) conversation.readTrace(runId);
    return [
      argumentsView(call),
      !isRunning && subagentMessages.length > 0 && [h("p.label", "The subagent’s work"), nested(subagentMessages)],
      result && [h("p.label", "Output"), preformatted(plainText(result.content) || "(none)")],
    ];
  };
  return [
    collapsible("step", `${reply.id}/${call.id}`, summary, body),
    isRunning && subagentMessages.length > 0 && nested(subagentMessages),
  ];
}

/** @param {Step} step @param {ReplyContext} replyContext */
function outcomeBadge({ result }, { conversation, isLast, isLive }) {
  if (result) return isFailure(result) && badge("Failed", "bad");
  if (isLive) return null;
  return isLast && conversation.snapshot.interrupts.length ? badge("Waiting", "waiting") : badge("Not finished");
}

/**
 * A call's duration, from the run's events. Without events, the checkpoints give only the total for all the calls of
 * the reply.
 * @param {Step} step
 * @param {Trace | undefined} trace
 * @param {ReplyContext} replyContext
 */
function callDuration({ reply, call, result }, trace, { conversation: { history } }) {
  const span = trace?.toolSpan(call.id);
  if (span?.end) return duration(span.end - span.start);
  const resultCheckpoint = result && history.origin(result.id);
  const previousCheckpoint = resultCheckpoint && history.parent(resultCheckpoint);
  if (resultCheckpoint?.source !== "loop" || previousCheckpoint?.run_id !== resultCheckpoint.run_id) return "";
  const total = duration(Date.parse(resultCheckpoint.created_at) - Date.parse(previousCheckpoint.created_at));
  return reply.tool_calls?.length === 1 ? total : `≤ ${total}`;
}

/** @param {Json} args @param {Message} result @param {ReplyContext} replyContext */
function clarificationView({ question, context }, result, { conversation, isLast }) {
  // Models send the options in many shapes. The result has them as a numbered list, after the question.
  const questionText = String(question).trim();
  const [, list] = plainText(result.content).split(`${questionText}\n\n  1. `);
  const options = list?.split(/\n {2}\d+\. /) ?? [];
  const disabled = !isLast || conversation.isBusy;
  return h(
    "div.card.clarification",
    markdown([context, questionText].filter(Boolean).join("\n\n"), { threadId: conversation.id }),
    options.length > 0 &&
      h(
        "div.options",
        options.map((option) => button(option, () => conversation.send(option, []), { disabled })),
      ),
  );
}

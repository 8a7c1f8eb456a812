// An agent's replies: their reasoning, text and tool calls. A subagent's messages are nested under its `task` call.

import { timelineView } from "../inspect/timeline.js";
import { fileButton } from "../thread/file-panel.js";
import { isFailure, plainText } from "../thread/messages.js";
import { runRecords } from "../thread/run-records.js";
import { stripAnsi } from "../ui/ansi.js";
import { h } from "../ui/dom.js";
import { duration } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { markdown } from "../ui/markdown.js";
import { badge, button, collapsible, preformatted, spinner } from "../ui/widgets.js";
import { argumentsView, describeCall, failureBadge } from "./calls.js";

/** @import { Conversation } from "../thread/conversation.js" */
/** @import { PartialReply } from "../thread/run-records.js" */
/** @import { Trace } from "../thread/trace.js" */
/** @import { Child } from "../ui/dom.js" */

/**
 * @typedef {object} ReplyContext
 * @property {Conversation} conversation
 * @property {boolean} isLast Whether this is the thread's last turn.
 * @property {boolean} isLive Whether the agent is still working on these messages.
 * @property {Trace} [subagent] The subagent that wrote these messages. Absent for the lead agent.
 *
 * @typedef {{reply: Message, call: ToolCall, result?: Message}} ToolUse
 */

/** @type {Record<string, string>} */
const FINISH_REASON_NOTES = {
  cancelled: "Stopped",
  length: "Cut off at the model’s output limit",
  content_filter: "Cut off by the provider’s content filter",
};

/** @param {Message[]} messages @param {ReplyContext} replyContext @returns {Child} */
export function replyViews(messages, replyContext) {
  const { conversation, subagent } = replyContext;
  const partialReplies = subagent ? undefined : runRecords(conversation).partialReplies();
  return messages.map((message, index) => [
    (message.type === "ai" || message.type === "AIMessageChunk") &&
      replyView(message, resultsAfter(messages, index), replyContext),
    partialReplies?.get(message.id)?.map((partial) => partialReplyView(partial, conversation)),
  ]);
}

/** @param {Message} reply @param {Map<string | undefined, Message>} results @param {ReplyContext} replyContext */
function replyView(reply, results, replyContext) {
  const text = plainText(reply.content);
  const reasoning = reply.additional_kwargs?.reasoning_content;
  const calls = [...(reply.tool_calls ?? []), ...(reply.invalid_tool_calls ?? [])].filter(Boolean);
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
}

/** @param {PartialReply} partial @param {Conversation} conversation */
function partialReplyView({ runId, text, reason }, conversation) {
  // The latest run's error is shown under the turn already.
  const isReasonShown = conversation.run?.run_id === runId && conversation.isOnLatestBranch;
  return h(
    "div.broken-reply",
    { key: runId },
    markdown(text, { threadId: conversation.id }),
    h("p.hint", badge("Broke off", "bad"), " The agent does not see this text. ", !isReasonShown && `Cause: ${reason}`),
  );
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

/** @param {ToolUse} toolUse @param {ReplyContext} replyContext */
function callView(toolUse, replyContext) {
  const { call, result } = toolUse;
  if (result && !isFailure(result) && typeof call.args !== "string") {
    if (call.name === "ask_clarification") return clarificationView(call.args, result, replyContext);
    if (call.name === "present_files") {
      const joinedRequestedPaths = String(call.args.filepaths);
      const paths = replyContext.conversation.artifacts.filter((path) => joinedRequestedPaths.includes(path));
      if (paths.length) return h("div.file-list.presented", paths.map(fileButton));
    }
  }
  return collapsibleCallView(toolUse, replyContext);
}

/** @param {ToolUse} toolUse @param {ReplyContext} replyContext */
function collapsibleCallView(toolUse, replyContext) {
  const { reply, call, result } = toolUse;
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
    outcomeBadge(toolUse, replyContext),
    h("span.meta", callDuration(toolUse, trace, replyContext)),
  ];
  /** @param {Message[]} messages */
  const nested = (messages) =>
    h("div.subagent", replyViews(messages, { ...replyContext, isLive: isRunning, subagent }));
  const subagentMessages = [...(subagent?.messages.values() ?? [])];
  const subagentWork = () => {
    if (subagentMessages.length) return nested(subagentMessages);
    // Without the run's events, its spans still show which calls the subagent made.
    const spans = runId && call.name === "task" ? runRecords(conversation).subagentSpans(runId, call.id) : [];
    return spans.length > 0 && timelineView(spans);
  };
  const body = () => {
    if (runId) conversation.readTrace(runId);
    const work = !isRunning && subagentWork();
    return [
      argumentsView(call),
      work && [h("p.label", "The subagent’s work"), work],
      result && [h("p.label", "Output"), preformatted(stripAnsi(plainText(result.content)) || "(none)")],
    ];
  };
  return [
    collapsible("step", `${reply.id}/${call.id}`, summary, body),
    isRunning && subagentMessages.length > 0 && nested(subagentMessages),
  ];
}

/** @param {ToolUse} toolUse @param {ReplyContext} replyContext */
function outcomeBadge({ result }, { conversation, isLast, isLive }) {
  if (result) return failureBadge(result);
  if (isLive) return null;
  return isLast && conversation.snapshot.interrupts.length ? badge("Waiting", "waiting") : badge("Not finished");
}

/**
 * A call's duration, from the run's events. Without events, the checkpoints give only the total for all the calls of
 * the reply.
 * @param {ToolUse} toolUse
 * @param {Trace | undefined} trace
 * @param {ReplyContext} replyContext
 */
function callDuration({ reply, call, result }, trace, { conversation: { history } }) {
  const times = trace?.toolTimes.get(call.id);
  if (times?.end) return duration(times.end - times.start);
  const resultCheckpoint = result && history.origin(result.id);
  const previousCheckpoint = resultCheckpoint && history.parent(resultCheckpoint);
  // The time between the two checkpoints is the step's duration only if one run wrote both.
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

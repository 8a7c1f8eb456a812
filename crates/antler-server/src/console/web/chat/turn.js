// One turn: a user's message and all the replies to it.

import { href } from "../shell/router.js";
import { branchSwitcher } from "../thread/branch-switcher.js";
import { fileButton } from "../thread/file-panel.js";
import { plainText } from "../thread/messages.js";
import { runRecords } from "../thread/run-records.js";
import { focusAfterRedraw, h } from "../ui/dom.js";
import { bind } from "../ui/draft.js";
import { icon } from "../ui/icons.js";
import { button, copy, iconButton, submitListener, submitOnEnter } from "../ui/widgets.js";
import { replyViews } from "./reply.js";

/** @import { Conversation } from "../thread/conversation.js" */
/** @import { Child } from "../ui/dom.js" */

/** A message longer than this, such as a pasted log, is collapsed until the user expands it. */
const MAX_COLLAPSED_CHARS = 1200;
const MAX_COLLAPSED_LINES = 16;

/** @type {Set<string>} */
const expandedIds = new Set();

/** @param {Conversation} conversation @param {Child} footer Shown at the end of the last turn. */
export function turnViews(conversation, footer) {
  /** @type {Message[][]} */
  const turns = [];
  for (const message of conversation.messages) {
    if (message.type === "human" || !turns.length) turns.push([]);
    turns.at(-1)?.push(message);
  }
  if (!turns.length && conversation.run) turns.push([]);
  const { history, isBusy, editing, tracesVersion } = conversation;
  const records = runRecords(conversation);
  records.refresh();
  return turns.map((messages, index) => {
    const isLast = index === turns.length - 1;
    const memo = isLast ? undefined : [history, isBusy, editing, tracesVersion, records.version];
    // Turns are keyed by position, not by id, so that the branch switcher keeps the focus when the branch changes.
    return h("article.turn", { memo }, () => turnView(conversation, messages, isLast, footer));
  });
}

/** @param {Conversation} conversation @param {Message[]} messages @param {boolean} isLast @param {Child} footer */
function turnView(conversation, messages, isLast, footer) {
  const userMessage = messages.find((message) => message.type === "human");
  const isLive = isLast && conversation.isBusy;
  const messageView = conversation.editing === userMessage?.id ? editor : userMessageView;
  return [
    userMessage && messageView(conversation, userMessage),
    h("div.reply", replyViews(messages, { conversation, isLast, isLive }), isLast && footer),
    !isLive && replyActions(conversation, userMessage, messages),
  ];
}

/** @param {Conversation} conversation @param {Message} message */
function userMessageView(conversation, message) {
  const text = plainText(message.content);
  const turnPosition = conversation.history.turn(message.id);
  const edit = () => {
    conversation.editing = message.id;
    focusAfterRedraw(".editor textarea");
  };
  return h(
    "div.user-message",
    h(
      "div.file-list",
      attachments(message).map((file) => fileButton(file.path)),
    ),
    text && bubble(message.id, text),
    h(
      "div.actions",
      turnPosition?.edits && branchSwitcher(conversation, turnPosition.edits, "version"),
      iconButton("copy", "Copy message", () => copy(text)),
      turnPosition?.editFrom && iconButton("edit", "Edit message", edit, { disabled: conversation.isBusy }),
    ),
  );
}

/** @param {string} id @param {string} text */
function bubble(id, text) {
  const isLong = text.length > MAX_COLLAPSED_CHARS || text.split("\n").length > MAX_COLLAPSED_LINES;
  const isClamped = isLong && !expandedIds.has(id);
  const toggleExpanded = () => {
    if (expandedIds.has(id)) expandedIds.delete(id);
    else expandedIds.add(id);
  };
  return h(
    "div.bubble",
    h("span.visually-hidden", "You: "),
    h("p", { "data-clamped": isClamped }, text),
    isLong && button(isClamped ? "Show all" : "Show less", toggleExpanded, { class: "more" }),
  );
}

/**
 * The files attached to a message. Other clients may store anything under `files`, so malformed entries are skipped.
 * @param {Message} message
 */
function attachments({ additional_kwargs }) {
  return [additional_kwargs?.files ?? []].flat().filter((file) => typeof file?.path === "string");
}

/** @param {Conversation} conversation @param {Message} message */
function editor(conversation, message) {
  const from = conversation.history.turn(message.id)?.editFrom;
  const finish = () => {
    conversation.editing = null;
    focusAfterRedraw(".composer textarea");
  };
  const onsubmit = submitListener(({ text = "" }) => conversation.send(text, attachments(message), from).then(finish));
  const onkeydown = (/** @type {KeyboardEvent} */ event) => (event.key === "Escape" ? finish() : submitOnEnter(event));
  const draft = bind(conversation.edits, message.id, plainText(message.content));
  return h(
    "form.editor",
    { onsubmit },
    h("textarea", { ...draft, name: "text", "aria-label": "Your message", required: true, onkeydown }),
    h("div.buttons", button("Cancel", finish), h("button.button.primary", "Send as a new branch")),
  );
}

/** @param {Conversation} conversation @param {Message | undefined} userMessage @param {Message[]} messages */
function replyActions(conversation, userMessage, messages) {
  const { history, id, isBusy } = conversation;
  const { regenerateFrom, replies = [] } = history.turn(userMessage?.id ?? "") ?? {};
  const texts = messages.filter((message) => message.type === "ai").map((message) => plainText(message.content));
  const answer = texts.findLast(Boolean);
  const runId = history.origin(messages.at(-1)?.id ?? "")?.run_id;
  const inspect = "Inspect this run";
  return h(
    "div.actions",
    replies.map((fork) => branchSwitcher(conversation, fork, "answer")),
    answer && iconButton("copy", "Copy answer", () => copy(answer)),
    regenerateFrom &&
      iconButton("redo", "Regenerate", () => conversation.runFrom(regenerateFrom), { disabled: isBusy }),
    runId &&
      h(
        "a.icon-button",
        { href: href("threads", id, "runs", runId), title: inspect, "aria-label": inspect },
        icon("timeline"),
      ),
  );
}

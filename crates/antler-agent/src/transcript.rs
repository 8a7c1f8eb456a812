//! Helpers for selecting a thread's messages and formatting them as text.

use antler_protocol::text::{head, tail};
use antler_protocol::{Message, Role, SharedMessage, ToolCall, json};

/// How many characters [`to_plain_text`] keeps at the start, and again at the end, of a call's arguments or result.
const KEPT_CHARS_PER_END: usize = 1000;

/// The messages after the one that started the latest turn. A steering message does not start a turn, so it does not
/// reset the per-turn limits.
pub(crate) fn current_turn(messages: &[SharedMessage]) -> &[SharedMessage] {
    let turn_start = messages.iter().rposition(|message| message.starts_turn());
    &messages[turn_start.map_or(0, |index| index + 1)..]
}

/// The user's messages at the end of the thread, which the model has not seen yet.
pub(crate) fn unanswered(messages: &[SharedMessage]) -> impl Iterator<Item = &SharedMessage> {
    messages.iter().rev().take_while(|message| message.is_human())
}

pub(crate) fn last_reply(messages: &[SharedMessage]) -> Option<&Message> {
    messages
        .iter()
        .rev()
        .find(|message| message.as_reply().is_some())
        .map(|message| &**message)
}

/// The tool calls of the latest reply.
pub(crate) fn last_calls(messages: &[SharedMessage]) -> &[ToolCall] {
    last_reply(messages).map_or(&[], Message::tool_calls)
}

/// At most `max_chars` of a message's text, without the list of uploads that DeerFlow stores in front of it.
pub(crate) fn excerpt(message: &Message, max_chars: usize) -> String {
    let text = message.text();
    let without_uploads = text
        .strip_prefix("<uploaded_files>")
        .and_then(|after_tag| after_tag.split_once("</uploaded_files>"))
        .map_or(&*text, |(_, after_list)| after_list);
    head(without_uploads.trim(), max_chars).to_owned()
}

/// Messages as plain text for a model to read, with tool calls and results cut short.
pub(crate) fn to_plain_text(messages: &[SharedMessage]) -> String {
    let mut lines = Vec::new();
    for message in messages {
        let text = message.text();
        match &message.role {
            _ if text.is_empty() => {}
            Role::Human => lines.push(format!("User: {text}")),
            Role::System => lines.push(format!("System: {text}")),
            Role::Ai(_) => lines.push(format!("Assistant: {text}")),
            Role::Tool(_) => lines.push(format!("Result: {}", truncate_middle(&text))),
        }
        for call in message.tool_calls() {
            lines.push(format!(
                "Call: {} {}",
                call.name,
                truncate_middle(&json::to_text(&call.args))
            ));
        }
    }
    lines.join("\n")
}

/// Cuts the middle out of a long text. The end of a command's output usually says whether it succeeded.
fn truncate_middle(text: &str) -> String {
    let start = head(text, KEPT_CHARS_PER_END);
    let rest = &text[start.len()..];
    let end = tail(rest, KEPT_CHARS_PER_END);
    let gap = if end.len() < rest.len() { " [...] " } else { "" };
    format!("{start}{gap}{end}")
}

/// The first `max_chars` of `text`, with `...` if there was more.
pub(crate) fn shorten(text: &str, max_chars: usize) -> String {
    let start = head(text, max_chars);
    format!("{start}{}", if start.len() < text.len() { "..." } else { "" })
}

//! Decides which content to try withdrawing from a request that was refused.

use std::ops::Range;

use antler_model::{ModelError, configured_model};
use antler_protocol::finish_reason::CONTENT_FILTER;
use antler_protocol::{Content, Message, SharedMessage};

/// How many new attachments to try withdrawing one at a time, before withdrawing all of them together.
const MAX_SINGLE_ATTACHMENTS: usize = 4;
/// How many earlier turns to try withdrawing one at a time, newest first, before withdrawing all of them together.
const MAX_SINGLE_TURNS: usize = 6;
/// Lower-case phrases in an error message which indicate that the provider's content policy refused the request.
const POLICY_PHRASES: [&str; 8] = [
    "content_filter",
    "invalid_prompt",
    "flagged",
    "policy",
    "blocked",
    "moderation",
    "inappropriate",
    "sensitive",
];
const ATTACHMENT_WORDS: [&str; 4] = ["image", "file", "pdf", "document"];

/// A whole message, or one of its blocks, by position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Target {
    pub(super) message: usize,
    pub(super) block: Option<usize>,
}

/// Whether `error` may be caused by the request's content, so that withdrawing some of it could help.
pub(crate) fn may_be_about_content(error: &ModelError) -> bool {
    match error {
        ModelError::Refused {
            status: 400 | 415 | 422,
            ..
        }
        | ModelError::ContextOverflow { .. } => true,
        // These statuses usually mean a bad key or model name, but OpenRouter also uses them for refused content.
        ModelError::Refused {
            status: 403 | 404 | 451,
            ..
        } => mentions(error, &POLICY_PHRASES) || mentions(error, &ATTACHMENT_WORDS),
        _ => false,
    }
}

fn mentions(error: &ModelError, phrases: &[&str]) -> bool {
    let text = error.to_string().to_lowercase();
    phrases.iter().any(|phrase| text.contains(phrase))
}

/// The sets of content to try withdrawing, smallest first. Content that the model has not answered yet is the most
/// likely cause.
///
/// The user's newest message is never among them: if that is refused, the user has to see the error.
pub(super) fn after_error(messages: &[SharedMessage], error: &ModelError, model_name: &str) -> Vec<Vec<Target>> {
    let last_reply = messages.iter().rposition(|message| message.as_reply().is_some());
    let first_unanswered = last_reply.map_or(0, |position| position + 1);
    let all_attachments = attachments(messages);
    let mut new_attachments = all_attachments.clone();
    new_attachments.retain(|attachment| attachment.message >= first_unanswered);

    let mut candidates = Vec::new();
    if !error.is_context_overflow() {
        candidates.extend(
            new_attachments
                .iter()
                .take(MAX_SINGLE_ATTACHMENTS)
                .map(|attachment| vec![*attachment]),
        );
    }
    candidates.extend([new_attachments, all_attachments]);

    let ends_with_user = messages.last().is_some_and(|last| last.is_human());
    let is_new_turn = messages.last().is_some_and(|last| last.starts_turn());
    let is_policy_error = mentions(error, &POLICY_PHRASES);
    // The range leaves out the user's newest message.
    let unanswered = first_unanswered..messages.len() - usize::from(ends_with_user);
    if is_new_turn || is_policy_error {
        candidates.push(whole_messages(unanswered.clone()));
    }
    // If this model answered everything before the user's newest message, then that message is the cause. Searching the
    // history would only send the provider more requests that break its policy.
    let is_other_model = |position: usize| configured_model(&messages[position]) != Some(model_name);
    if let Some(last_reply) = last_reply
        && is_policy_error
        && (!unanswered.is_empty() || is_other_model(last_reply))
    {
        candidates.push(whole_messages(last_reply..unanswered.end));
        let turns = earlier_turns(messages);
        candidates.extend(turns.iter().rev().take(MAX_SINGLE_TURNS).cloned().map(whole_messages));
        candidates.push(turns.into_iter().flat_map(whole_messages).collect());
    }
    let mut distinct = Vec::new();
    for targets in candidates {
        if !targets.is_empty() && !distinct.contains(&targets) {
            distinct.push(targets);
        }
    }
    distinct
}

/// The earlier turns in which the provider's content filter stopped a reply. Claude keeps refusing while such a turn is
/// in the history.
pub(super) fn filtered_turns(messages: &[SharedMessage]) -> Vec<Target> {
    let was_filtered = |turn: &Range<usize>| messages[turn.clone()].iter().any(|message| is_filtered(message));
    earlier_turns(messages)
        .into_iter()
        .filter(was_filtered)
        .flat_map(whole_messages)
        .collect()
}

pub(super) fn is_filtered(reply: &Message) -> bool {
    reply.finish_reason() == Some(CONTENT_FILTER)
}

/// The index range of each turn before the current one. A turn starts with a user's message.
fn earlier_turns(messages: &[SharedMessage]) -> Vec<Range<usize>> {
    let starts: Vec<_> = (0..messages.len())
        .filter(|&position| messages[position].is_human())
        .collect();
    starts.windows(2).map(|pair| pair[0]..pair[1]).collect()
}

fn whole_messages(positions: Range<usize>) -> Vec<Target> {
    positions.map(|message| Target { message, block: None }).collect()
}

fn attachments(messages: &[SharedMessage]) -> Vec<Target> {
    let mut found = Vec::new();
    for (position, message) in messages.iter().enumerate() {
        if message.as_reply().is_some() {
            continue;
        }
        let Content::Blocks(blocks) = &message.content else {
            continue;
        };
        let attached = blocks
            .iter()
            .enumerate()
            .filter(|(_, block)| block.is_object() && block["type"] != "text");
        found.extend(attached.map(|(block, _)| Target {
            message: position,
            block: Some(block),
        }));
    }
    found
}

#[cfg(test)]
mod tests {
    use antler_protocol::ToolStatus;
    use serde_json::json;

    use super::*;

    /// Asserts the candidates for an error. In `expected`, `1.0` is block 0 of message 1, and `1` is the whole message.
    /// The model that refuses the request is named `own`.
    fn check(messages: Vec<Message>, reason: &str, expected: &[&str]) {
        let messages: Vec<SharedMessage> = messages.into_iter().map(Into::into).collect();
        let error = ModelError::Refused {
            status: 400,
            message: reason.to_owned(),
        };
        let name = |target: &Target| match target.block {
            Some(block) => format!("{}.{block}", target.message),
            None => target.message.to_string(),
        };
        let found = after_error(&messages, &error, "own");
        assert_eq!(
            Vec::from_iter(found.iter().map(|set| Vec::from_iter(set.iter().map(name)).join(" "))),
            expected
        );
    }

    fn reply_from(model: &str) -> Message {
        let mut reply = Message::ai("Ok");
        reply.response_metadata.insert("configured_model".into(), model.into());
        reply
    }

    #[test]
    fn the_smallest_candidate_is_withdrawn_first() {
        let user = || Message::human("Hi");
        let images = |count| Message::human(vec![json!({"type": "image"}); count]);
        let result = || Message::tool("c", "bash", ToolStatus::Success, "output");
        check(vec![user()], "no", &[]);
        check(vec![images(1)], "no", &["0.0"]);
        check(
            vec![images(1), reply_from("own"), images(2)],
            "no",
            &["2.0", "2.1", "2.0 2.1", "0.0 2.0 2.1"],
        );
        check(vec![user(), user()], "no", &["0"]);
        check(vec![user(), reply_from("own"), result()], "no", &[]);
        check(vec![user(), reply_from("own"), result()], "flagged", &["2", "1 2"]);
    }

    #[test]
    fn answered_turns_are_searched_only_if_the_newest_message_may_not_be_the_cause() {
        let history = |model| {
            vec![
                Message::human("a"),
                reply_from(model),
                Message::human("b"),
                reply_from(model),
            ]
        };
        let with_user_messages = |mut history: Vec<Message>, count| {
            history.extend(vec![Message::human("c"); count]);
            history
        };
        check(with_user_messages(history("own"), 1), "flagged", &[]);
        check(
            with_user_messages(history("other"), 1),
            "flagged",
            &["3", "2 3", "0 1", "0 1 2 3"],
        );
        check(
            with_user_messages(history("own"), 2),
            "flagged",
            &["4", "3 4", "2 3", "0 1", "0 1 2 3 4"],
        );
    }
}

//! Turns any history into one that strict providers accept.

#[cfg(test)]
mod tests;

use std::borrow::Cow;

use antler_protocol::{Content, Message, Role, SharedMessage, ToolStatus};
use foldhash::{HashMap, HashSet, HashSetExt};

const INTERRUPTED: &str = "This tool call was interrupted before it gave a result, so its outcome is unknown.";
const UNNAMED_TOOL: &str = "unnamed_tool";
const MAX_NAME_BYTES: usize = 64;

/// Repairs the history so that it meets the rules below. Messages that need no change are shared, not copied.
///
/// - Every tool call has a valid name, a unique id, and exactly one result, directly after its message.
/// - Every result has a matching call.
/// - No message is blank, unless it calls tools or is a result.
/// - The request's system prompt is the only one: a system message in the history becomes a user message in
///   `<system_message>` tags.
///
/// Adding to a history never changes how its earlier, complete exchanges are repaired, so prompt caches keep hitting.
pub fn repair(messages: Vec<SharedMessage>) -> Vec<SharedMessage> {
    if is_valid(&messages) {
        messages
    } else {
        rebuild(&messages)
    }
}

/// Nearly every history is valid, and checking that costs far less than rebuilding it.
fn is_valid(messages: &[SharedMessage]) -> bool {
    let mut ids = HashSet::with_capacity(messages.len() / 2);
    messages
        .chunk_by(|_, next| next.as_tool_result().is_some())
        .all(|exchange| {
            let message = &exchange[0];
            let results = &exchange[1..];
            let result_ids = results
                .iter()
                .filter_map(|result| Some(&*result.as_tool_result()?.tool_call_id));
            matches!(message.role, Role::Human | Role::Ai(_))
                && (message.calls_tools() || !is_blank(&message.content))
                && calls(message).map(|(id, _)| id).eq(result_ids)
                && calls(message).all(|(id, name)| !id.trim().is_empty() && is_valid_name(name) && ids.insert(id))
        })
}

fn rebuild(messages: &[SharedMessage]) -> Vec<SharedMessage> {
    let mut results = match_results(messages).into_iter();
    let mut ids = CallIds::default();
    let mut repaired = Vec::with_capacity(messages.len());
    for message in messages {
        match message.role {
            Role::Ai(_) if message.calls_tools() => push_exchange(&mut repaired, message, &mut results, &mut ids),
            Role::Tool(_) => {}
            _ if is_blank(&message.content) => {}
            Role::System => repaired.push(as_user_message(message)),
            Role::Human | Role::Ai(_) => repaired.push(message.clone()),
        }
    }
    repaired
}

/// Returns the id and name of each tool call in a message, with the malformed calls last.
fn calls(message: &Message) -> impl Iterator<Item = (&str, &str)> {
    message.as_reply().into_iter().flat_map(|reply| {
        let valid = reply.tool_calls.iter().map(|call| (&*call.id, &*call.name));
        valid.chain(reply.invalid_tool_calls.iter().map(|call| (&*call.id, &*call.name)))
    })
}

/// Returns the result of each tool call in the history, if it has one, in the order of the calls. A result belongs to
/// the latest earlier message that has a call with its id.
fn match_results(messages: &[SharedMessage]) -> Vec<Option<&SharedMessage>> {
    let mut results = Vec::new();
    // For each call id, the positions in `results` that are still empty. The earliest is last, so that `pop` takes it.
    let mut unanswered_slots = HashMap::default();
    for message in messages {
        let first_slot = results.len();
        for (id, _) in calls(message) {
            let slots: &mut Vec<usize> = unanswered_slots.entry(id).or_default();
            // This call supersedes the unanswered calls that have the same id in earlier messages.
            slots.retain(|&slot| slot >= first_slot);
            slots.insert(0, results.len());
            results.push(None);
        }
        if let Some(slot) = message
            .as_tool_result()
            .and_then(|result| unanswered_slots.get_mut(&*result.tool_call_id)?.pop())
        {
            results[slot] = Some(message);
        }
    }
    results
}

fn push_exchange<'a>(
    repaired: &mut Vec<SharedMessage>,
    message: &'a SharedMessage,
    results: &mut impl Iterator<Item = Option<&'a SharedMessage>>,
    ids: &mut CallIds<'a>,
) {
    let ids_and_names: Vec<_> = calls(message)
        .map(|(id, name)| (ids.claim(id), sanitize_name(name)))
        .collect();
    let is_unchanged = calls(message).eq(ids_and_names.iter().map(|(id, name)| (&**id, &**name)));
    repaired.push(if is_unchanged {
        message.clone()
    } else {
        with_ids_and_names(message, &ids_and_names)
    });
    for ((id, name), result) in ids_and_names.iter().zip(results) {
        repaired.push(result.map_or_else(|| placeholder(id, name), |result| with_call_id(result, id)));
    }
}

fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
}

fn is_valid_name(name: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&name.len()) && name.chars().all(is_name_character)
}

/// Models invent names such as `multi_tool_use.parallel`, which then make providers refuse the whole history.
fn sanitize_name(name: &str) -> Cow<'_, str> {
    if is_valid_name(name) {
        return name.into();
    }
    if name.trim().is_empty() {
        return UNNAMED_TOOL.into();
    }
    let replace = |character| if is_name_character(character) { character } else { '_' };
    name.chars().map(replace).take(MAX_NAME_BYTES).collect()
}

fn with_ids_and_names(message: &Message, ids_and_names: &[(Cow<'_, str>, Cow<'_, str>)]) -> SharedMessage {
    let mut message = message.clone();
    if let Some(reply) = message.as_reply_mut() {
        let valid = reply.tool_calls.iter_mut().map(|call| (&mut call.id, &mut call.name));
        let malformed = reply
            .invalid_tool_calls
            .iter_mut()
            .map(|call| (&mut call.id, &mut call.name));
        for ((id, name), (new_id, new_name)) in valid.chain(malformed).zip(ids_and_names) {
            *id = new_id.to_string();
            *name = new_name.to_string();
        }
    }
    message.into()
}

fn with_call_id(result: &SharedMessage, call_id: &str) -> SharedMessage {
    if result
        .as_tool_result()
        .is_some_and(|result| result.tool_call_id == call_id)
    {
        return result.clone();
    }
    let mut message = Message::clone(result);
    if let Role::Tool(result) = &mut message.role {
        call_id.clone_into(&mut result.tool_call_id);
    }
    message.into()
}

fn placeholder(call_id: &str, name: &str) -> SharedMessage {
    let id = format!("interrupted-{call_id}");
    Message {
        id,
        ..Message::tool(call_id, name, ToolStatus::Error, INTERRUPTED)
    }
    .into()
}

fn as_user_message(system: &Message) -> SharedMessage {
    let content = format!("<system_message>\n{}\n</system_message>", system.text()).into();
    Message {
        role: Role::Human,
        content,
        ..system.clone()
    }
    .into()
}

fn is_blank(content: &Content) -> bool {
    let only_text = match content {
        Content::Text(_) => true,
        Content::Blocks(blocks) => blocks.iter().all(|block| block.is_string() || block["type"] == "text"),
    };
    only_text && content.text().chars().all(char::is_whitespace)
}

/// The ids that earlier tool calls already use.
#[derive(Default)]
struct CallIds<'a>(HashSet<Cow<'a, str>>);

impl<'a> CallIds<'a> {
    /// Returns `wanted` if it is neither blank nor taken, and otherwise an id that depends only on the calls before it.
    fn claim(&mut self, wanted: &'a str) -> Cow<'a, str> {
        let mut id = Cow::Borrowed(wanted);
        let mut serial = self.0.len();
        while id.trim().is_empty() || !self.0.insert(id.clone()) {
            id = format!("call_{serial}").into();
            serial += 1;
        }
        id
    }
}

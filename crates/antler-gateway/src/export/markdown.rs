//! Writes a conversation as Markdown: what the user and the agent said, and the names of the tools and files.

use antler_protocol::{Message, Role, State};

use crate::chat::is_hidden;

const QUESTION_TOOL: &str = "ask_clarification";

pub(super) fn render(state: &State) -> String {
    let title = state.channel("title").and_then(|title| title.as_str());
    let mut blocks = vec![format!("# {}", title.unwrap_or("Conversation").replace('\n', " "))];
    let mut last_speaker = None;
    for message in state.messages() {
        let Some(speaker) = speaker(message) else { continue };
        if last_speaker != Some(speaker) {
            blocks.push(format!("## {speaker}"));
            last_speaker = Some(speaker);
        }
        blocks.push(message.text().trim_end().to_owned());
        let attached = message
            .additional_kwargs
            .get("files")
            .and_then(|files| files.as_array());
        let file_names = attached
            .into_iter()
            .flatten()
            .filter_map(|file| file["filename"].as_str());
        blocks.extend(note("Attached", file_names));
        let tool_names = message.tool_calls().iter().map(|call| call.name.as_str());
        blocks.extend(note("Used", tool_names.filter(|&name| name != QUESTION_TOOL)));
    }
    let artifacts = state.channel("artifacts").and_then(|paths| paths.as_array());
    blocks.extend(note(
        "Files",
        artifacts.into_iter().flatten().filter_map(|path| path.as_str()),
    ));
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n") + "\n"
}

/// Returns the heading that a message appears under, or `None` if the message is omitted from the export.
fn speaker(message: &Message) -> Option<&'static str> {
    let answers_question = message.additional_kwargs.contains_key("human_input_response");
    match message.role {
        Role::Human if answers_question || !is_hidden(message) => Some("User"),
        Role::Ai(_) => Some("Assistant"),
        Role::Tool(_) if message.name.as_deref() == Some(QUESTION_TOOL) => Some("Assistant"),
        _ => None,
    }
}

fn note<'a>(label: &str, names: impl Iterator<Item = &'a str>) -> Option<String> {
    let names: Vec<_> = names.map(|name| format!("`{}`", name.replace('`', "'"))).collect();
    if names.is_empty() {
        return None;
    }
    Some(format!("*{label}:* {}", names.join(", ")))
}

//! Questions that the user might ask next.

use std::sync::Arc;

use antler_config::AppConfig;
use antler_protocol::text::tail;
use antler_protocol::{Content, UsageEntry};

use crate::auxiliary_calls::AuxiliaryCalls;
use crate::prompts::{self, fill};
use crate::{CallerKind, Services, reply_json};

const MAX_CONVERSATION_CHARS: usize = 8000;

/// Up to `count` follow-up questions to a conversation of (role, content) pairs, from the named model or else the
/// first. Suggestions are optional, so a failure is logged and returns none. Also returns the call's usage.
pub async fn suggest_questions(
    config: Arc<AppConfig>,
    services: &Services,
    model_name: Option<&str>,
    conversation: &[(String, Content)],
    count: usize,
) -> (Vec<String>, Option<UsageEntry>) {
    let non_empty = conversation
        .iter()
        .map(|(role, content)| (role, content.text()))
        .filter(|(_, text)| !text.trim().is_empty());
    let conversation: String = non_empty
        .map(|(role, text)| format!("{role}: {}\n", text.trim()))
        .collect();
    if conversation.is_empty() {
        return (Vec::new(), None);
    }
    let values = [
        ("count", &*count.to_string()),
        ("conversation", tail(&conversation, MAX_CONVERSATION_CHARS)),
    ];
    let prompt = fill(prompts::SUGGESTIONS, &values);
    let auxiliary_calls = AuxiliaryCalls::outside_run(config, services.models().clone());
    match auxiliary_calls.ask(CallerKind::Suggestions, model_name, prompt).await {
        Ok((reply, usage)) => (questions_in(&reply.text(), count), Some(usage)),
        Err(error) => {
            tracing::warn!("the suggestions call failed: {error}");
            (Vec::new(), None)
        }
    }
}

fn questions_in(reply: &str, count: usize) -> Vec<String> {
    let mut lists = reply_json::candidates(reply).map(|list| {
        let texts = list
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|item| Some(item.as_str()?.trim()));
        texts
            .filter(|text| !text.is_empty())
            .take(count)
            .map(str::to_owned)
            .collect::<Vec<_>>()
    });
    lists.find(|questions| !questions.is_empty()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn questions_are_found_however_they_are_wrapped() {
        for (reply, expected) in [
            (r#"["a", 1, " ", " b ", "c"]"#, &["a", "b"][..]),
            ("See [1]:\n```json\n[\"a [x]\"]\n```\nEnjoy [all]", &["a [x]"]),
            (r#"{"questions": ["a"]}"#, &["a"]),
            (r#"["cut off", "#, &[]),
        ] {
            assert_eq!(questions_in(reply, 2), expected, "{reply}");
        }
    }
}

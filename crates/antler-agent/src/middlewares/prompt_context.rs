//! Gives the model the date and the user's memory, while keeping the prefix of a thread's requests unchanged.
//!
//! A changed system prompt invalidates the provider's prompt cache, and Claude's earlier thinking blocks. So the prompt
//! keeps the values of the thread's first run, and a later change is sent as a note at the top of the user's next
//! message.

use std::collections::BTreeMap;

use antler_graph::{Channel, Context, GraphError, Middleware, ModelResponse, NextModel};
use antler_model::ChatRequest;
use antler_protocol::{SharedMessage, State, Update};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::notes::{MessageCache, prefixed};
use crate::AgentName;
use crate::prompts::{self, fill};

/// The values that the thread's system prompt holds.
const PINNED: Channel<Snapshot> = Channel::replacing("_prompt_context");
/// The changes that have been sent to the model, keyed by the id of the user message that each is attached to.
const CHANGES: Channel<BTreeMap<String, Change>> = Channel::merging("_prompt_context_changes");

pub(crate) struct PromptContext {
    current: Snapshot,
    messages_with_notes: MessageCache,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Snapshot {
    /// The custom agent whose memory this is.
    agent: Option<String>,
    today: String,
    /// One line for each summary or fact.
    memory: Vec<String>,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
struct Change {
    today: Option<String>,
    added: Vec<String>,
    removed: Vec<String>,
}

#[async_trait]
impl Middleware for PromptContext {
    fn name(&self) -> &'static str {
        "PromptContextMiddleware"
    }

    async fn wrap_model_call(
        &self,
        mut request: ChatRequest,
        state: &State,
        context: &Context,
        next: NextModel<'_>,
    ) -> Result<ModelResponse, GraphError> {
        let mut changes = CHANGES.get(state).unwrap_or_default();
        let (pinned, update) = match PINNED.get(state) {
            Some(pinned) if !self.must_replace(&pinned, &changes) => {
                let update = self.record_change(&pinned, &mut changes, &request.messages);
                (pinned, update)
            }
            _ if changes.is_empty() => (self.current.clone(), PINNED.write(&self.current)),
            _ => {
                // Writing the empty map clears the stored changes too.
                changes.clear();
                (
                    self.current.clone(),
                    PINNED.write(&self.current).and(CHANGES.write(&changes)),
                )
            }
        };
        request.system_prompt = format!("{}\n\n{}", request.system_prompt, pinned.to_prompt()).into();
        for message in &mut request.messages {
            if let Some(change) = changes.get(&message.id) {
                *message = self
                    .messages_with_notes
                    .get_or_make(&message.id, || prefixed(message, &change.to_note()));
            }
        }
        let response = next.run(request, state, context).await?;
        Ok(ModelResponse {
            update: update.and(response.update),
            ..response
        })
    }
}

impl PromptContext {
    pub(crate) fn new(agent: Option<&AgentName>, today: &str, memory: &str) -> Self {
        let current = Snapshot {
            agent: agent.map(AgentName::to_string),
            today: today.to_owned(),
            memory: memory.lines().map(str::to_owned).collect(),
        };
        Self {
            current,
            messages_with_notes: MessageCache::default(),
        }
    }

    /// Whether the pinned values must be replaced. One agent must not see another's memory, and a memory that was
    /// cleared or disabled must not be sent again.
    fn must_replace(&self, pinned: &Snapshot, changes: &BTreeMap<String, Change>) -> bool {
        let had_memory = !pinned.memory.is_empty() || changes.values().any(|change| !change.added.is_empty());
        let memory_is_gone = had_memory && self.current.memory.is_empty();
        pinned.agent != self.current.agent || memory_is_gone
    }

    /// If the date or the memory differs from what the model has been sent, attaches the difference to the user's new
    /// message. A change in the middle of a turn is deferred to the next turn.
    fn record_change(
        &self,
        pinned: &Snapshot,
        changes: &mut BTreeMap<String, Change>,
        sent: &[SharedMessage],
    ) -> Update {
        let Some((newest, earlier)) = sent.split_last().filter(|(newest, _)| newest.is_human()) else {
            return Update::default();
        };
        // The model no longer sees a change whose message was replaced by a summary, so that change is sent again.
        let mut seen_by_model = pinned.clone();
        for change in earlier.iter().filter_map(|message| changes.get(&message.id)) {
            seen_by_model.apply(change);
        }
        let change = seen_by_model.change_to(&self.current);
        if change == Change::default() {
            return Update::default();
        }
        let mut entry = BTreeMap::from([(newest.id.clone(), change)]);
        let update = CHANGES.write(&entry);
        changes.append(&mut entry);
        update
    }
}

impl Snapshot {
    fn to_prompt(&self) -> String {
        let today = fill(prompts::TODAY, &[("today", &self.today)]);
        if self.memory.is_empty() {
            return today;
        }
        format!(
            "{today}\n\n{}",
            fill(prompts::MEMORY, &[("memory", &self.memory.join("\n"))])
        )
    }

    fn change_to(&self, later: &Self) -> Change {
        let difference = |lines: &[String], other: &[String]| {
            lines
                .iter()
                .filter(|line| !other.contains(line))
                .cloned()
                .collect::<Vec<_>>()
        };
        Change {
            today: (later.today != self.today).then(|| later.today.clone()),
            added: difference(&later.memory, &self.memory),
            removed: difference(&self.memory, &later.memory),
        }
    }

    fn apply(&mut self, change: &Change) {
        if let Some(today) = &change.today {
            self.today.clone_from(today);
        }
        self.memory.retain(|line| !change.removed.contains(line));
        self.memory.extend_from_slice(&change.added);
    }
}

impl Change {
    fn to_note(&self) -> String {
        let list =
            |template, lines: &[String]| (!lines.is_empty()).then(|| fill(template, &[("lines", &lines.join("\n"))]));
        let paragraphs = [
            self.today
                .as_ref()
                .map(|today| fill(prompts::TODAY, &[("today", today)])),
            list(prompts::MEMORY_ADDED, &self.added),
            list(prompts::MEMORY_REMOVED, &self.removed),
        ];
        format!(
            "<reminder>\n{}\n</reminder>",
            Vec::from_iter(paragraphs.into_iter().flatten()).join("\n")
        )
    }
}

#[cfg(test)]
mod tests {
    use antler_protocol::Message;

    use super::*;

    fn user(id: &str) -> SharedMessage {
        Message {
            id: id.to_owned(),
            ..Message::human("Hi")
        }
        .into()
    }

    #[test]
    fn a_change_is_sent_once_and_again_if_its_message_is_summarized_away() {
        let pinned = PromptContext::new(None, "Monday", "- Rows\n- Bakes").current;
        let later = PromptContext::new(None, "Tuesday", "- Rows\n- Sails");
        let mut changes = BTreeMap::new();
        let mut records_change = |sent: &[SharedMessage]| !later.record_change(&pinned, &mut changes, sent).is_empty();
        assert!(!records_change(&[user("a"), Message::ai("Hello").into()]));
        assert!(records_change(&[user("a"), user("b")]));
        assert!(!records_change(&[user("a"), user("b"), user("c")]));
        assert!(records_change(&[user("c"), user("d")]));
        let expected = Change {
            today: Some("Tuesday".into()),
            added: vec!["- Sails".into()],
            removed: vec!["- Bakes".into()],
        };
        assert_eq!(changes["d"], expected);
    }
}

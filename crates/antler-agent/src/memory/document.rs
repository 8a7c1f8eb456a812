//! The format of `memory.json`. Keys that Antler does not know survive an update.

use antler_protocol::JsonObject;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// An agent's long-term memory of its user, in the format of `memory.json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Memory {
    version: String,
    pub(super) last_updated: String,
    pub(super) user: User,
    pub(super) history: History,
    pub(super) facts: Vec<Fact>,
    #[serde(flatten)]
    other: JsonObject,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct User {
    pub(super) work_context: Section,
    pub(super) personal_context: Section,
    pub(super) top_of_mind: Section,
    #[serde(flatten)]
    other: JsonObject,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct History {
    pub(super) recent_months: Section,
    pub(super) earlier_context: Section,
    pub(super) long_term_background: Section,
    #[serde(flatten)]
    other: JsonObject,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Section {
    pub(super) summary: String,
    pub(super) updated_at: String,
    #[serde(flatten)]
    other: JsonObject,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Fact {
    pub(super) id: String,
    pub(super) content: String,
    pub(super) category: String,
    pub(super) confidence: f64,
    pub(super) created_at: String,
    /// The id of the thread that the fact came from, or `manual` if the user added it.
    pub(super) source: String,
    #[serde(flatten)]
    pub(super) other: JsonObject,
}

impl Fact {
    pub(super) fn generate_id() -> String {
        format!("fact_{:08x}", Uuid::new_v4().as_fields().0)
    }
}

impl Default for Memory {
    fn default() -> Self {
        Self {
            version: "1.0".to_owned(),
            last_updated: String::new(),
            user: User::default(),
            history: History::default(),
            facts: Vec::new(),
            other: JsonObject::new(),
        }
    }
}

impl Memory {
    /// An empty file is an empty memory.
    pub(super) fn parse(text: &str) -> serde_json::Result<Self> {
        if text.trim().is_empty() {
            Ok(Self::default())
        } else {
            serde_json::from_str(text)
        }
    }

    /// Sets every empty timestamp of the memory and its facts to `fallback`. DeerFlow's March 2026 web app crashes on
    /// an empty timestamp.
    pub(super) fn with_default_timestamps(mut self, fallback: &str) -> Self {
        let fact_times = self.facts.iter_mut().map(|fact| &mut fact.created_at);
        for time in fact_times.chain([&mut self.last_updated]) {
            if time.is_empty() {
                fallback.clone_into(time);
            }
        }
        self
    }

    pub(super) fn facts_by_confidence(&self) -> Vec<&Fact> {
        let mut facts: Vec<_> = self.facts.iter().collect();
        facts.sort_by(|a, b| b.confidence.total_cmp(&a.confidence));
        facts
    }
}

//! The changes that a user makes to a memory by hand.

use std::collections::HashSet;
use std::io;

use antler_config::AppConfig;
use serde::Deserialize;

use super::document::Fact;
use super::store::{MemoryFile, now};
use super::{Memories, Memory};
use crate::AgentName;

const MAX_FACT_CHARS: usize = 2000;
/// The `source` of a fact that a user added by hand.
const MANUAL_SOURCE: &str = "manual";

pub enum MemoryEdit {
    AddFact(FactFields),
    UpdateFact { id: String, fields: FactFields },
    DeleteFact { id: String },
    Replace(Box<Memory>),
}

/// The fields to set on a fact. A new fact needs `content`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FactFields {
    content: Option<String>,
    category: Option<String>,
    confidence: Option<f64>,
}

#[derive(Debug, thiserror::Error)]
pub enum MemoryEditError {
    #[error("there is no fact `{0}`")]
    UnknownFact(String),
    #[error("{0}")]
    Invalid(String),
    /// The edit would exceed `max_facts`. It is refused, because the next background update would silently drop the
    /// excess facts.
    #[error("a memory holds at most {0} facts (memory.max_facts); delete some first")]
    Full(usize),
    #[error("the memory could not be changed: {0}")]
    Io(#[from] io::Error),
}

type Result<T> = std::result::Result<T, MemoryEditError>;

impl Memories {
    pub async fn edit(&self, config: &AppConfig, agent: Option<&AgentName>, edit: MemoryEdit) -> Result<()> {
        let file = MemoryFile::of(config, agent);
        let max_facts = config.memory.max_facts;
        // Without the lock, a background update whose model call is in progress would write back summaries of what the
        // user has just erased.
        let _lock = match edit {
            MemoryEdit::Replace(_) => self.lock_for_update(&file).await?,
            _ => None,
        };
        let outcome = file.edit(move |memory| edit.apply(memory, max_facts)).await?;
        // There is no outcome if the agent has been deleted, which leaves no memory to edit.
        outcome.unwrap_or(Ok(()))
    }
}

impl MemoryEdit {
    /// Applies the edit. On an error, `memory` is unchanged.
    fn apply(self, memory: &mut Memory, max_facts: usize) -> Result<()> {
        let position = |id: String| {
            let found = memory.facts.iter().position(|fact| fact.id == id);
            found.ok_or(MemoryEditError::UnknownFact(id))
        };
        match self {
            Self::AddFact(fields) => {
                let fact = fields.applied_to(Fact {
                    id: Fact::generate_id(),
                    category: "context".to_owned(),
                    confidence: 1.0,
                    created_at: now(),
                    source: MANUAL_SOURCE.to_owned(),
                    ..Fact::default()
                })?;
                if memory.facts.len() >= max_facts {
                    return Err(MemoryEditError::Full(max_facts));
                }
                memory.facts.push(fact);
            }
            Self::UpdateFact { id, fields } => {
                let index = position(id)?;
                memory.facts[index] = fields.applied_to(memory.facts[index].clone())?;
            }
            Self::DeleteFact { id } => {
                let index = position(id)?;
                memory.facts.remove(index);
            }
            Self::Replace(new) if new.facts.len() > max_facts => return Err(MemoryEditError::Full(max_facts)),
            Self::Replace(new) => {
                *memory = *new;
                ensure_unique_ids(&mut memory.facts);
            }
        }
        Ok(())
    }
}

impl FactFields {
    fn applied_to(self, fact: Fact) -> Result<Fact> {
        let fact = Fact {
            content: self.content.unwrap_or(fact.content).trim().to_owned(),
            category: self.category.unwrap_or(fact.category).trim().to_owned(),
            confidence: self.confidence.unwrap_or(fact.confidence),
            ..fact
        };
        for (field, text) in [("content", &fact.content), ("category", &fact.category)] {
            if !(1..=MAX_FACT_CHARS).contains(&text.chars().count()) {
                let detail = format!("{field}: must have 1 to {MAX_FACT_CHARS} characters");
                return Err(MemoryEditError::Invalid(detail));
            }
        }
        if !(0.0..=1.0).contains(&fact.confidence) {
            return Err(MemoryEditError::Invalid("confidence: must be from 0 to 1".to_owned()));
        }
        Ok(fact)
    }
}

/// Replaces empty and duplicate ids, because facts are edited and deleted by id.
fn ensure_unique_ids(facts: &mut [Fact]) {
    let mut seen = HashSet::new();
    for fact in facts {
        if fact.id.is_empty() || !seen.insert(fact.id.clone()) {
            fact.id = Fact::generate_id();
        }
    }
}

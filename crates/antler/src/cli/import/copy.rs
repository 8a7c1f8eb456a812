//! Copying one thread, assistant or item. Each takes one write, and what is here already is never overwritten.

use std::collections::BTreeSet;

use antler_protocol::{AssistantId, AssistantPatch, IfExists, JsonObject, Namespace, Thread, Timestamp};
use antler_runtime::{ItemPut, Runtime, RuntimeError, StateUpdate, ThreadSpec};
use anyhow::Result;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;

use super::source::Source;
use crate::client::thread_id_of;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    Copied,
    /// A thread that went on at the source, and not here.
    Extended,
    Present,
}

pub(super) struct Copier<'a> {
    pub(super) source: &'a Source,
    pub(super) runtime: &'a Runtime,
    pub(super) default_graph: &'a str,
    /// What was changed or left out on the way.
    pub(super) notes: Mutex<BTreeSet<String>>,
}

impl Copier<'_> {
    /// Each graph comes with an assistant, and DeerFlow lists its custom agents by name among them.
    pub(super) fn is_saved_assistant(&self, assistant: &Value) -> bool {
        if assistant["metadata"]["created_by"] == "system" {
            return false;
        }
        let id = &assistant["assistant_id"];
        let note = |_: &_| self.note(format!("{id} is no saved assistant. Copy a custom agent's folder to `agents/`."));
        AssistantId::deserialize(id).inspect_err(note).is_ok()
    }

    pub(super) async fn assistant(&self, assistant: &Value) -> Result<Outcome> {
        let id = field::<AssistantId>(assistant, "assistant_id")?;
        if present(self.runtime.assistants().get(id).await)?.is_some() {
            return Ok(Outcome::Present);
        }
        let mut fields: AssistantPatch = serde_path_to_error::deserialize(assistant)?;
        fields.graph_id = Some(self.graph_for(fields.graph_id.as_deref()).to_owned());
        self.runtime.assistants().create(Some(id), fields, IfExists::DoNothing).await?;
        Ok(Outcome::Copied)
    }

    pub(super) async fn item(&self, item: &Value) -> Result<Outcome> {
        let (namespace, key) = (field::<Namespace>(item, "namespace")?, field::<String>(item, "key")?);
        if self.runtime.store().get(&namespace, &key, Some(false)).await?.is_some() {
            return Ok(Outcome::Present);
        }
        self.runtime
            .store()
            .put(ItemPut { namespace, key, value: field(item, "value")?, ..ItemPut::default() })
            .await?;
        Ok(Outcome::Copied)
    }

    pub(super) async fn thread(&self, thread: &Value) -> Result<Outcome> {
        // DeerFlow's own clients may have named it.
        let name = field::<String>(thread, "thread_id")?;
        let thread_id = thread_id_of(&name)?;
        let mut metadata = field::<Option<JsonObject>>(thread, "metadata")?.unwrap_or_default();
        let graph_id = self.graph_for(metadata.get("graph_id").and_then(Value::as_str)).to_owned();
        let values = self.values_of(&name, &graph_id).await?;
        let here = present(self.runtime.threads().get(thread_id).await)?;
        let goes_further = here.as_ref().is_some_and(|here| goes_further(&values, here));
        let update = (!values.is_empty()).then(|| StateUpdate { values: vec![values], ..StateUpdate::default() });
        let outcome = match (here, update) {
            (None, update) => {
                metadata.insert("graph_id".to_owned(), graph_id.into());
                let (thread_id, updates) = (Some(thread_id), Vec::from_iter(update));
                self.runtime
                    .threads()
                    .create(ThreadSpec { thread_id, metadata, updates, ..ThreadSpec::default() })
                    .await?;
                Outcome::Copied
            }
            (Some(here), Some(mut update)) if goes_further => {
                update.values.iter_mut().for_each(|values| keep_what_is_here(values, &here));
                self.runtime.threads().update_state(thread_id, update).await?;
                Outcome::Extended
            }
            (Some(_), _) => return Ok(Outcome::Present),
        };
        match (field::<Timestamp>(thread, "created_at"), field::<Timestamp>(thread, "updated_at")) {
            (Ok(created), Ok(updated)) => self.runtime.threads().backdate(thread_id, created, updated).await?,
            _ => self.note("Threads whose dates could not be read have today's.".into()),
        }
        Ok(outcome)
    }

    async fn values_of(&self, thread_id: &str, graph_id: &str) -> Result<JsonObject> {
        let state = self.source.state(thread_id).await?;
        if state["next"].as_array().is_some_and(|next| !next.is_empty()) {
            self.note(format!("Thread {thread_id} was in the middle of a turn, which does not go on here."));
        }
        let values = field::<Option<JsonObject>>(&state, "values")?.unwrap_or_default();
        let schema = self.runtime.graph_schema(graph_id)?.state.json_schema();
        for key in values.keys().filter(|key| schema["properties"].get(key).is_none()) {
            self.note(format!("The state key `{key}` was left out: the graph `{graph_id}` has none of that name."));
        }
        Ok(values)
    }

    /// The graph here that stands for one of the source's.
    fn graph_for<'g>(&'g self, graph_id: Option<&'g str>) -> &'g str {
        match graph_id {
            Some(id) if self.runtime.graph_schema(id).is_ok() => return id,
            Some(id) => {
                self.note(format!("The graph `{id}` is not served here; `{}` takes its place.", self.default_graph))
            }
            None => {}
        }
        self.default_graph
    }

    pub(super) fn note(&self, note: String) {
        self.notes.lock().insert(note);
    }
}

fn field<'a, T: Deserialize<'a>>(object: &'a Value, key: &str) -> Result<T> {
    T::deserialize(&object[key]).map_err(|error| anyhow::anyhow!("{key}: {error}"))
}

fn present<T>(found: Result<T, RuntimeError>) -> Result<Option<T>> {
    match found {
        Err(RuntimeError::NotFound(_)) => Ok(None),
        found => Ok(Some(found?)),
    }
}

/// Whether `values` has the messages that are here, and more after them.
fn goes_further(values: &JsonObject, here: &Thread) -> bool {
    let theirs = values.get("messages").and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
    let ours = here.values.as_ref().map_or(&[][..], |state| state.messages());
    theirs.len() > ours.len() && ours.iter().zip(theirs).all(|(ours, theirs)| theirs["id"] == ours.id.as_str())
}

/// A message or the title may have been edited here.
fn keep_what_is_here(values: &mut JsonObject, here: &Thread) {
    let Some(state) = &here.values else { return };
    if let Some(Value::Array(messages)) = values.get_mut("messages") {
        messages.drain(..state.messages().len());
    }
    if state.channel("title").is_some() {
        values.remove("title");
    }
}

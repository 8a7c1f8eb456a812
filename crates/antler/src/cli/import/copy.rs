//! Copies one thread, assistant or store item. Each copy is a single write, and existing data is never overwritten.

use antler_protocol::{AssistantId, AssistantPatch, IfExists, JsonObject, Namespace, Thread, Timestamp};
use antler_runtime::{ItemPut, Runtime, RuntimeError, StateUpdate, ThreadSpec};
use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::report::{CopyOutcome, Report};
use crate::client::parse_thread_id;

pub(super) struct Copier<'a> {
    pub(super) runtime: &'a Runtime,
    pub(super) default_graph: &'a str,
    pub(super) report: &'a Report,
}

impl Copier<'_> {
    /// Returns false for each graph's built-in assistant, and for DeerFlow's custom agents, which DeerFlow lists as
    /// assistants with a name instead of a UUID.
    pub(super) fn is_saved_assistant(&self, assistant: &Value) -> bool {
        if assistant["metadata"]["created_by"] == "system" {
            return false;
        }
        let id = &assistant["assistant_id"];
        let is_uuid = AssistantId::deserialize(id).is_ok();
        if !is_uuid {
            self.note(format!(
                "{id} is no saved assistant, so it was not imported. If it is a custom agent, copy its folder to `agents/`."
            ));
        }
        is_uuid
    }

    pub(super) async fn assistant(&self, assistant: &Value) -> Result<CopyOutcome> {
        let id = field::<AssistantId>(assistant, "assistant_id")?;
        if found_or_none(self.runtime.assistants().get(id).await)?.is_some() {
            return Ok(CopyOutcome::AlreadyPresent);
        }
        let mut fields: AssistantPatch = serde_path_to_error::deserialize(assistant)?;
        fields.graph_id = Some(self.graph_for(fields.graph_id.as_deref()).to_owned());
        self.runtime
            .assistants()
            .create(Some(id), fields, IfExists::DoNothing)
            .await?;
        Ok(CopyOutcome::Copied)
    }

    pub(super) async fn item(&self, item: &Value) -> Result<CopyOutcome> {
        let namespace = field::<Namespace>(item, "namespace")?;
        let key = field::<String>(item, "key")?;
        let refresh_ttl = Some(false);
        if self.runtime.store().get(&namespace, &key, refresh_ttl).await?.is_some() {
            return Ok(CopyOutcome::AlreadyPresent);
        }
        self.runtime
            .store()
            .put(ItemPut {
                namespace,
                key,
                value: field(item, "value")?,
                ..ItemPut::default()
            })
            .await?;
        Ok(CopyOutcome::Copied)
    }

    /// Copies one thread. `thread` and `state` are in the format of LangGraph's API.
    pub(super) async fn thread(&self, thread: &Value, state: &Value) -> Result<CopyOutcome> {
        // DeerFlow's clients may have given the thread a name instead of a UUID.
        let name = field::<String>(thread, "thread_id")?;
        let thread_id = parse_thread_id(&name)?;
        let mut metadata = field::<Option<JsonObject>>(thread, "metadata")?.unwrap_or_default();
        let graph_id = self
            .graph_for(metadata.get("graph_id").and_then(Value::as_str))
            .to_owned();
        let values = self.values_of(&name, state, &graph_id)?;
        let local = found_or_none(self.runtime.threads().get(thread_id).await)?;
        let has_newer_messages = local.as_ref().is_some_and(|local| has_newer_messages(&values, local));
        if !has_newer_messages && local.as_ref().is_some_and(|local| lacks_last_message(local, &values)) {
            self.note(format!(
                "The thread {name} has changed on both sides, so its newer messages were not copied."
            ));
        }
        let update = if values.is_empty() {
            None
        } else {
            Some(StateUpdate {
                values: vec![values],
                ..StateUpdate::default()
            })
        };
        let outcome = match (local, update) {
            (None, update) => {
                metadata.insert("graph_id".to_owned(), graph_id.into());
                let updates = Vec::from_iter(update);
                let spec = ThreadSpec {
                    thread_id: Some(thread_id),
                    metadata,
                    updates,
                    ..ThreadSpec::default()
                };
                self.runtime.threads().create(spec).await?;
                CopyOutcome::Copied
            }
            (Some(local), Some(mut update)) if has_newer_messages => {
                update
                    .values
                    .iter_mut()
                    .for_each(|values| remove_existing_values(values, &local));
                self.runtime.threads().update_state(thread_id, update).await?;
                CopyOutcome::Extended
            }
            (Some(_), _) => return Ok(CopyOutcome::AlreadyPresent),
        };
        match (
            field::<Timestamp>(thread, "created_at"),
            field::<Timestamp>(thread, "updated_at"),
        ) {
            (Ok(created), Ok(updated)) => self.runtime.threads().backdate(thread_id, created, updated).await?,
            _ => self.note("Threads whose dates could not be read were given today's date.".into()),
        }
        Ok(outcome)
    }

    fn values_of(&self, thread_id: &str, state: &Value, graph_id: &str) -> Result<JsonObject> {
        if state["next"].as_array().is_some_and(|next| !next.is_empty()) {
            self.note(format!(
                "Thread {thread_id} was in the middle of a turn, which will not be resumed here."
            ));
        }
        let mut values = field::<Option<JsonObject>>(state, "values")?.unwrap_or_default();
        let schema = self.runtime.graph_schema(graph_id)?;
        let declared = schema.state.json_schema();
        // A state key that the local graph rejects is left out, so that the conversation is still imported.
        values.retain(|key, value| {
            let reason = match declared["properties"].get(key) {
                None => format!("the graph `{graph_id}` has no such key"),
                Some(_) if key == "messages" => return true,
                Some(_) => match schema
                    .state
                    .parse(JsonObject::from_iter([(key.clone(), value.clone())]))
                {
                    Ok(_) => return true,
                    Err(error) => format!("in thread {thread_id}, {error}"),
                },
            };
            self.note(format!("The state key `{key}` was left out: {reason}."));
            false
        });
        Ok(values)
    }

    /// The local graph to use for one of the source's graphs.
    fn graph_for<'g>(&'g self, graph_id: Option<&'g str>) -> &'g str {
        match graph_id {
            Some(id) if self.runtime.graph_schema(id).is_ok() => return id,
            Some(id) => self.note(format!(
                "The graph `{id}` is not served here; `{}` takes its place.",
                self.default_graph
            )),
            None => {}
        }
        self.default_graph
    }

    pub(super) fn note(&self, note: String) {
        self.report.note(note);
    }
}

pub(super) fn field<'a, T: Deserialize<'a>>(object: &'a Value, key: &str) -> Result<T> {
    T::deserialize(&object[key]).map_err(|error| anyhow::anyhow!("{key}: {error}"))
}

fn found_or_none<T>(found: Result<T, RuntimeError>) -> Result<Option<T>> {
    match found {
        Err(RuntimeError::NotFound(_)) => Ok(None),
        found => Ok(Some(found?)),
    }
}

/// Whether `values` starts with the local thread's messages, and has more after them.
fn has_newer_messages(values: &JsonObject, local: &Thread) -> bool {
    let source_messages = values
        .get("messages")
        .and_then(Value::as_array)
        .map_or(&[][..], Vec::as_slice);
    let local_messages = local.values.as_ref().map_or(&[][..], |state| state.messages());
    source_messages.len() > local_messages.len()
        && local_messages
            .iter()
            .zip(source_messages)
            .all(|(local, source)| source["id"] == local.id.as_str())
}

/// Whether the last message in the source's `values` is missing from the local thread.
fn lacks_last_message(local: &Thread, values: &JsonObject) -> bool {
    let last_id = values
        .get("messages")
        .and_then(|messages| messages.as_array()?.last()?["id"].as_str());
    let mut local_messages = local.values.iter().flat_map(|state| state.messages());
    last_id.is_some_and(|id| !local_messages.any(|message| message.id == id))
}

/// Removes the messages and the title that the local thread already has, because they may have been edited locally.
fn remove_existing_values(values: &mut JsonObject, local: &Thread) {
    let Some(state) = &local.values else { return };
    if let Some(Value::Array(messages)) = values.get_mut("messages") {
        messages.drain(..state.messages().len());
    }
    if state.channel("title").is_some() {
        values.remove("title");
    }
}

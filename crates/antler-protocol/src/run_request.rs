//! The request that starts a run.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{CheckpointId, Command, Config, Durability, JsonObject, MultitaskStrategy, NodeSet, StreamMode};

#[derive(Clone, Debug, Default, Deserialize, ToSchema)]
pub struct RunRequest {
    /// A graph's name or an assistant's UUID.
    pub assistant_id: String,
    /// A state update, after which the graph runs from its first node. Without one, the graph continues from the
    /// current checkpoint.
    #[serde(default, deserialize_with = "input")]
    #[schema(value_type = Option<Object>)]
    pub input: Option<JsonObject>,
    pub command: Option<Command>,
    #[serde(default)]
    #[schema(value_type = Object)]
    pub metadata: JsonObject,
    #[serde(default)]
    pub config: Config,
    /// The agent's options, which override those in `config.configurable`.
    #[serde(default)]
    #[schema(value_type = Object)]
    pub context: JsonObject,
    /// The checkpoint to fork from.
    pub checkpoint: Option<CheckpointSelector>,
    pub checkpoint_id: Option<CheckpointId>,
    pub interrupt_before: Option<NodeSet>,
    pub interrupt_after: Option<NodeSet>,
    #[serde(default)]
    pub multitask_strategy: MultitaskStrategy,
    #[serde(default)]
    pub if_not_exists: IfNotExists,
    #[schema(minimum = 0)]
    pub after_seconds: Option<f64>,
    pub stream_mode: Option<OneOrMany<StreamMode>>,
    #[serde(default)]
    pub stream_resumable: bool,
    #[serde(default)]
    pub stream_subgraphs: bool,
    /// Whether the run was started through `POST /threads/{thread_id}/commands`. A client cannot set this.
    #[serde(skip)]
    pub by_command: bool,
    #[serde(default)]
    pub on_disconnect: OnDisconnect,
    /// Whether to keep the temporary thread of a run that was created without a thread.
    #[serde(default)]
    pub on_completion: OnCompletion,
    #[serde(default)]
    pub durability: Durability,
    /// A URL to which the run is posted when it ends.
    pub webhook: Option<String>,
}

impl RunRequest {
    /// The key under which `input` holds a value that is not an object. A project's own graph may accept such input.
    pub const ROOT_INPUT: &str = "__root__";
}

fn input<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<JsonObject>, D::Error> {
    Ok(match Value::deserialize(deserializer)? {
        Value::Null => None,
        Value::Object(input) => Some(input),
        other => Some(JsonObject::from_iter([(RunRequest::ROOT_INPUT.to_owned(), other)])),
    })
}

/// Selects a checkpoint by id, or the newest one if the id is absent.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct CheckpointSelector {
    pub checkpoint_id: Option<CheckpointId>,
    /// The namespace of a subgraph, in a project's own graph.
    pub checkpoint_ns: Option<String>,
    /// The checkpoint ids of the subgraph and of its parent graphs, by namespace.
    #[schema(value_type = Option<Object>)]
    pub checkpoint_map: Option<JsonObject>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum IfNotExists {
    #[default]
    Reject,
    Create,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnDisconnect {
    #[default]
    Continue,
    Cancel,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnCompletion {
    #[default]
    Delete,
    Keep,
}

/// A list, or a single item that is treated as a list of one.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(untagged)]
pub enum OneOrMany<T> {
    One(T),
    Many(Vec<T>),
}

impl<T> OneOrMany<T> {
    pub fn as_slice(&self) -> &[T] {
        match self {
            Self::One(item) => std::slice::from_ref(item),
            Self::Many(items) => items,
        }
    }
}

/// Unlike the derived implementation, this keeps the item's own error message, which lists the valid names.
impl<'de, T: DeserializeOwned> Deserialize<'de> for OneOrMany<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            list @ Value::Array(_) => serde_json::from_value(list).map(Self::Many),
            item => serde_json::from_value(item).map(Self::One),
        }
        .map_err(serde::de::Error::custom)
    }
}

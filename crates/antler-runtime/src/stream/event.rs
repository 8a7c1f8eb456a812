//! One event of a stream, in the form that is cheapest to keep: a shared frame around a small or shared filling.
//!
//! The tokens of a reply share one frame, so each costs its own text. An event that holds a whole state shares that state
//! with the history, and is stored as the id of its checkpoint. So is one that holds a step's update.

use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, LazyLock};

use antler_protocol::{CheckpointId, RunId, State, StreamMode, Timestamp, Update, json};
use serde::{Deserialize, Serialize};

use crate::memory_size::update_size;

/// The time of an event in microseconds, made unique. So ids rise across the runs of a thread, and across restarts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct EventId(i64);

/// The last id that was given out. Like the clock that it corrects, there is one for the process.
static LAST_ID: AtomicI64 = AtomicI64::new(0);

impl EventId {
    /// Before every event.
    pub const START: Self = Self(0);
    pub(crate) const END: Self = Self(i64::MAX);

    /// Higher than every id so far, and lower than all to come.
    pub fn next() -> Self {
        LAST_ID.fetch_max(Timestamp::now().as_micros(), Ordering::Relaxed);
        Self(LAST_ID.fetch_add(1, Ordering::Relaxed) + 1)
    }

    /// Makes all later ids higher than this one, which an earlier process gave out, even if the clock was set back.
    pub(super) fn reserve(self) {
        LAST_ID.fetch_max(self.0, Ordering::Relaxed);
    }
}

impl From<i64> for EventId {
    fn from(id: i64) -> Self {
        Self(id)
    }
}

impl From<EventId> for i64 {
    fn from(id: EventId) -> Self {
        id.0
    }
}

#[derive(Clone, Debug)]
pub struct StreamEvent {
    pub id: EventId,
    pub(super) template: Arc<Template>,
    pub(super) payload: Payload,
}

/// Whom an event is for. One log holds a run's events for all of them, in one order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EventScope {
    /// Those who follow the run, or its thread.
    #[default]
    Run,
    /// Only those who follow the thread.
    Thread,
    /// Those who subscribe to the thread's channels, where the events of this run mix with those of others.
    #[serde(rename = "subscribers")]
    Channels(RunId),
}

/// An event's name, and the JSON text around its filling.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Template {
    name: String,
    #[serde(default, rename = "audience")]
    scope: EventScope,
    before: String,
    after: String,
}

#[derive(Clone, Debug)]
pub(super) enum Payload {
    Json(Arc<str>),
    State(StateAt),
    /// Only the `messages` of the state.
    Messages(StateAt),
    /// What a step, or one hook of it, wrote.
    Update(Arc<Update>),
}

/// The state at a checkpoint.
#[derive(Clone, Debug)]
pub(crate) struct StateAt {
    pub(crate) checkpoint_id: CheckpointId,
    pub(crate) state: State,
}

/// Marks the filling's place in the data from which a [`Template`] is cut. It is random and never leaves the process, so no
/// user's text can pass for it.
pub(super) fn placeholder() -> &'static str {
    static PLACEHOLDER: LazyLock<String> = LazyLock::new(|| uuid::Uuid::new_v4().to_string());
    &PLACEHOLDER
}

impl Template {
    /// A frame with nothing around the filling.
    pub(super) fn bare(name: String, scope: EventScope) -> Arc<Self> {
        Arc::new(Self { name, scope, before: String::new(), after: String::new() })
    }

    /// A frame of all of `data` but its one [`placeholder`].
    pub(super) fn with_placeholder(name: String, scope: EventScope, data: &impl Serialize) -> Arc<Self> {
        let text = json::to_text(data);
        let (before, after) = text.split_once(&json::to_text(placeholder())).expect("a frame's data has a hole");
        Arc::new(Self { name, scope, before: before.to_owned(), after: after.to_owned() })
    }

    pub(super) fn memory_size(&self) -> usize {
        size_of::<Self>() + self.before.len() + self.after.len()
    }
}

impl Payload {
    pub(super) fn json(data: &(impl Serialize + ?Sized)) -> Self {
        Self::Json(json::to_text(data).into())
    }

    pub(super) fn update(update: &Update) -> Self {
        Self::Update(Arc::new(update.clone()))
    }
}

impl StreamEvent {
    /// Such as `values`, `messages/partial`, or `updates|tools:CALL_ID` for a subagent's.
    pub fn name(&self) -> &str {
        &self.template.name
    }

    pub fn scope(&self) -> EventScope {
        self.template.scope
    }

    /// The mode that it belongs to. `metadata` and `error` have none.
    pub fn mode(&self) -> Option<StreamMode> {
        Some(match self.name().split('|').next()? {
            "values" => StreamMode::Values,
            "updates" => StreamMode::Updates,
            "messages" => StreamMode::MessagesTuple,
            "messages/metadata" | "messages/partial" | "messages/complete" => StreamMode::Messages,
            "custom" => StreamMode::Custom,
            "tasks" => StreamMode::Tasks,
            "checkpoints" => StreamMode::Checkpoints,
            "debug" => StreamMode::Debug,
            "events" => StreamMode::Events,
            "tools" => StreamMode::Tools,
            _ => return None,
        })
    }

    /// Appends its data: one line of JSON.
    pub fn write_data(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(self.template.before.as_bytes());
        match &self.payload {
            Payload::Json(text) => out.extend_from_slice(text.as_bytes()),
            Payload::State(at) => json::write(out, &at.state),
            Payload::Messages(at) => json::write(out, at.state.messages()),
            Payload::Update(update) => json::write(out, &update.for_clients()),
        }
        out.extend_from_slice(self.template.after.as_bytes());
    }

    /// The memory that it takes beside its frame.
    pub(super) fn memory_size(&self) -> usize {
        size_of::<Self>()
            + match &self.payload {
                Payload::Json(text) => text.len(),
                Payload::State(at) | Payload::Messages(at) => size_of_val(at.state.messages()),
                Payload::Update(update) => update_size(update),
            }
    }
}

//! A stream event, stored compactly as a shared JSON template and a payload.
//!
//! A reply's token events share one template and differ only in their payload, so each token costs only its own text.
//! If an event's payload is a whole state or a step's update, then in memory it shares that data with the thread's
//! history. In the database it is a reference to the checkpoint that holds the data, if there is one.

use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, LazyLock};

use antler_protocol::{CheckpointId, RunId, State, StreamMode, Timestamp, Update, json};
use serde::{Deserialize, Serialize};

use super::partial_reply::PartialReply;
use crate::memory_size::update_size;

/// An event's id: its time in microseconds, incremented where needed to be unique. Ids therefore increase across the
/// runs of a thread, and across restarts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct EventId(i64);

/// The last id that was issued. All ids come from the one system clock, so one counter for the whole process keeps them
/// unique.
static LAST_ID: AtomicI64 = AtomicI64::new(0);

impl EventId {
    /// A cursor that lies before every event.
    pub const START: Self = Self(0);
    /// A cursor that lies after every event.
    pub(crate) const END: Self = Self(i64::MAX);

    /// Issues an id that is higher than all earlier ids, and lower than all later ones.
    pub fn next() -> Self {
        LAST_ID.fetch_max(Timestamp::now().as_micros(), Ordering::Relaxed);
        Self(LAST_ID.fetch_add(1, Ordering::Relaxed) + 1)
    }

    /// Ensures that new ids are higher than this id, even if the clock has been set back since an earlier process
    /// issued it.
    pub(super) fn advance_counter_past(self) {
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

/// Which streams an event is sent on. One log holds a run's events of every scope, so that they have a single order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EventScope {
    /// The run's stream, and the stream of its thread.
    #[default]
    Run,
    /// Only the thread's stream.
    Thread,
    /// The thread's channels in LangGraph's command and event protocol. They carry the events of several runs, so the
    /// scope holds the run's id.
    #[serde(rename = "subscribers")]
    Channels(RunId),
}

/// An event's name and scope, and the JSON text that comes before and after its payload.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Template {
    name: String,
    #[serde(default, rename = "audience")]
    scope: EventScope,
    before: String,
    after: String,
}

/// The part of an event's data that is not shared with other events. Every variant is a pointer, because a large
/// variant would enlarge each of a reply's many token events.
#[derive(Clone, Debug)]
pub(super) enum Payload {
    Json(Arc<str>),
    State(Arc<StateAt>),
    /// Only the `messages` of the state.
    Messages(Arc<StateAt>),
    /// The update that a step, or one of its middleware hooks, wrote.
    Update(Arc<Update>),
    PartialReply(Arc<PartialReply>),
    NestedState(Arc<NestedState>),
}

/// A subagent's state. It is in no checkpoint, so it is stored as an update to that subagent's previous state. The
/// states that are chained in this way form a series.
#[derive(Debug)]
pub(super) struct NestedState {
    /// Identifies the series. It is also a cursor that lies just before the series' first event.
    pub(super) series: EventId,
    pub(super) update: Update,
    pub(super) state: State,
}

/// The state at a checkpoint.
#[derive(Clone, Debug)]
pub(crate) struct StateAt {
    pub(crate) checkpoint_id: CheckpointId,
    pub(crate) state: State,
}

/// A string that marks the payload's position in the data from which a [`Template`] is made. It is random and never
/// leaves the process, so a user's text cannot be mistaken for it.
pub(super) fn placeholder() -> &'static str {
    static PLACEHOLDER: LazyLock<String> = LazyLock::new(|| uuid::Uuid::new_v4().to_string());
    &PLACEHOLDER
}

impl Template {
    /// Makes a template for an event whose data is just the payload.
    pub(super) fn payload_only(name: String, scope: EventScope) -> Arc<Self> {
        Arc::new(Self {
            name,
            scope,
            before: String::new(),
            after: String::new(),
        })
    }

    pub(super) fn from_parts(name: String, before: String, after: String) -> Arc<Self> {
        Arc::new(Self {
            name,
            scope: EventScope::Run,
            before,
            after,
        })
    }

    /// Makes a template from `data`, which must contain the [`placeholder`] once.
    pub(super) fn with_placeholder(name: String, scope: EventScope, data: &impl Serialize) -> Arc<Self> {
        let text = json::to_text(data);
        let (before, after) = text
            .split_once(&json::to_text(placeholder()))
            .expect("a template has a placeholder");
        Arc::new(Self {
            name,
            scope,
            before: before.to_owned(),
            after: after.to_owned(),
        })
    }

    pub(super) fn memory_size(&self) -> usize {
        size_of::<Self>() + self.before.len() + self.after.len()
    }
}

impl Payload {
    pub(super) fn json(data: &(impl Serialize + ?Sized)) -> Self {
        Self::Json(json::to_text(data).into())
    }

    pub(super) fn state(state_at: &StateAt) -> Self {
        Self::State(Arc::new(state_at.clone()))
    }

    pub(super) fn update(update: &Update) -> Self {
        Self::Update(Arc::new(update.clone()))
    }
}

impl StreamEvent {
    /// Creates an event that belongs to no run.
    pub(crate) fn new(id: EventId, name: &str, scope: EventScope, data: &impl Serialize) -> Self {
        Self {
            id,
            template: Template::payload_only(name.to_owned(), scope),
            payload: Payload::json(data),
        }
    }

    /// The event's name, such as `values`, `messages/partial`, or `updates|tools:CALL_ID` for a subagent's event.
    pub fn name(&self) -> &str {
        &self.template.name
    }

    pub fn scope(&self) -> EventScope {
        self.template.scope
    }

    /// The stream mode that the event belongs to. `metadata` and `error` events belong to none.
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

    /// Appends the event's data to `out`, as one line of JSON.
    pub fn write_data(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(self.template.before.as_bytes());
        match &self.payload {
            Payload::Json(text) => out.extend_from_slice(text.as_bytes()),
            Payload::State(state_at) => json::write(out, &state_at.state),
            Payload::Messages(state_at) => json::write(out, state_at.state.messages()),
            Payload::Update(update) => json::write(out, &update.for_clients()),
            Payload::PartialReply(reply) => json::write(out, &reply.to_message()),
            Payload::NestedState(nested) => json::write(out, &nested.state),
        }
        out.extend_from_slice(self.template.after.as_bytes());
    }

    /// A lower bound on the length of the event's data. It is exact for a token.
    pub fn min_data_bytes(&self) -> usize {
        let payload = match &self.payload {
            Payload::Json(text) => text.len(),
            _ => 0,
        };
        self.template.before.len() + payload + self.template.after.len()
    }

    /// The approximate bytes that the event takes, not counting its shared template.
    pub(super) fn memory_size(&self) -> usize {
        size_of::<Self>()
            + match &self.payload {
                Payload::Json(text) => text.len(),
                Payload::State(state_at) | Payload::Messages(state_at) => {
                    size_of::<StateAt>() + size_of_val(state_at.state.messages())
                }
                Payload::Update(update) => update_size(update),
                Payload::PartialReply(reply) => reply.memory_size(),
                Payload::NestedState(nested) => update_size(&nested.update) + size_of_val(nested.state.messages()),
            }
    }
}

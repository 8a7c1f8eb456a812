//! Threads, and how they are searched.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Interrupt, JsonObject, RunError, State, ThreadId, Timestamp};

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Thread {
    pub thread_id: ThreadId,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub state_updated_at: Timestamp,
    #[schema(value_type = Object)]
    pub metadata: JsonObject,
    /// Always empty: options belong to runs and assistants.
    #[schema(value_type = Object)]
    pub config: JsonObject,
    pub status: ThreadStatus,
    /// Null until the state is first written.
    #[schema(value_type = Option<Object>)]
    pub values: Option<State>,
    /// The interrupts that the thread is waiting on, by task id.
    pub interrupts: BTreeMap<String, Vec<Interrupt>>,
    /// Why the last run failed.
    pub error: Option<RunError>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttl: Option<ThreadTtl>,
}

impl Thread {
    /// Whether the thread is not busy and has been unchanged for its whole time to live.
    pub fn has_expired(&self) -> bool {
        self.status != ThreadStatus::Busy && self.ttl.as_ref().is_some_and(|ttl| ttl.expires_at <= Timestamp::now())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ThreadStatus {
    Idle,
    Busy,
    Interrupted,
    Error,
}

/// What to do when the id of a new object is taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum IfExists {
    #[default]
    Raise,
    DoNothing,
}

#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
pub struct ThreadTtl {
    pub strategy: TtlStrategy,
    pub ttl_minutes: f64,
    /// When the thread expires. Every change to the thread postpones it.
    pub expires_at: Timestamp,
}

#[derive(Clone, Copy, Debug, Deserialize, ToSchema)]
pub struct TtlRequest {
    /// The time to live, in minutes.
    #[serde(deserialize_with = "minutes")]
    #[schema(value_type = f64, minimum = 0)]
    pub ttl: Duration,
    #[serde(default)]
    pub strategy: TtlStrategy,
}

fn minutes<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    Duration::try_from_secs_f64(f64::deserialize(deserializer)? * 60.0).map_err(serde::de::Error::custom)
}

/// What is dropped when a thread expires or is pruned.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum TtlStrategy {
    /// Deletes the thread.
    #[default]
    Delete,
    /// Deletes the thread's history, and keeps its current state.
    KeepLatest,
}

/// A thread must match every field that is set.
#[derive(Clone, Debug, Default)]
pub struct ThreadFilter {
    pub ids: Option<Vec<ThreadId>>,
    pub status: Option<ThreadStatus>,
    pub metadata: JsonObject,
    pub values: JsonObject,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ThreadSort {
    ThreadId,
    Status,
    CreatedAt,
    #[default]
    UpdatedAt,
    StateUpdatedAt,
}

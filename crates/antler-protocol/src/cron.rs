//! Crons: runs that start on a schedule.

use std::sync::Arc;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use crate::{AssistantId, CronId, JsonObject, OnCompletion, Requester, ThreadId, Timestamp};

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Cron {
    pub cron_id: CronId,
    pub assistant_id: AssistantId,
    /// The thread to run on. If it is null, each run gets a new thread.
    pub thread_id: Option<ThreadId>,
    pub schedule: String,
    pub timezone: Option<String>,
    pub end_time: Option<Timestamp>,
    pub enabled: bool,
    /// Whether each run's new thread is kept or deleted when the run ends.
    pub on_run_completed: Option<OnCompletion>,
    /// Null once the cron has ended.
    pub next_run_date: Option<Timestamp>,
    /// The request that starts each run.
    #[schema(value_type = Object)]
    pub payload: JsonObject,
    #[schema(value_type = Object)]
    pub metadata: JsonObject,
    pub user_id: Option<String>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    /// The authenticated user and `configurable` entries of the request that last created or re-enabled the cron, or
    /// changed its payload. They are recorded only for the project's Python code, and may hold secrets.
    #[serde(skip)]
    pub requester: Option<Arc<Requester>>,
}

/// The fields of a cron, together with those of the request that starts its runs. Omitted fields keep their values.
#[derive(Clone, Debug, Default, Deserialize, ToSchema)]
pub struct CronPatch {
    /// A cron expression: minute, hour, day, month and weekday, optionally preceded by the second. Required for a new
    /// cron.
    pub schedule: Option<String>,
    /// The IANA time zone that the schedule is read in; UTC by default.
    pub timezone: Option<String>,
    /// No run starts at or after this time. Null removes the end time.
    #[serde(default, deserialize_with = "end_time")]
    #[schema(value_type = Option<Timestamp>)]
    pub end_time: Option<Option<Timestamp>>,
    pub enabled: Option<bool>,
    /// Applies only to a cron without a thread.
    pub on_run_completed: Option<OnCompletion>,
    /// Top-level keys to merge into the cron's metadata, which its runs inherit.
    #[serde(default)]
    #[schema(value_type = Object)]
    pub metadata: JsonObject,
    #[serde(flatten)]
    #[schema(ignore)]
    #[schema(value_type = Object)]
    pub payload: JsonObject,
}

/// Reads a time without an offset as UTC, because Python writes a naive `datetime` that way.
fn end_time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Option<Timestamp>>, D::Error> {
    let parse = |text: String| {
        let in_utc = || jiff::tz::Offset::UTC.to_timestamp(text.parse()?);
        let time = text
            .parse::<jiff::Timestamp>()
            .or_else(|error| in_utc().map_err(|_| error));
        time.map(Timestamp::from).map_err(D::Error::custom)
    };
    Option::<String>::deserialize(deserializer)?
        .map(parse)
        .transpose()
        .map(Some)
}

/// A cron must match every field that is set.
#[derive(Clone, Debug, Default)]
pub struct CronFilter {
    pub assistant_id: Option<AssistantId>,
    pub thread_id: Option<ThreadId>,
    pub enabled: Option<bool>,
    pub metadata: JsonObject,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum CronSort {
    CronId,
    AssistantId,
    ThreadId,
    #[default]
    CreatedAt,
    UpdatedAt,
    NextRunDate,
    EndTime,
}

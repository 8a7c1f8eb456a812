//! Streaming a thread's events: either in its runs' stream modes, or on the channels of the command and event protocol.

use std::io::Write;

use antler_protocol::{RunId, ThreadId, json};
use antler_runtime::{EventId, EventScope, Runtime, StreamEvent};
use axum::extract::RawQuery;
use axum::http::StatusCode;
use axum::http::header::LOCATION;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use crate::api::routes::{Routes, routes};
use crate::auth::Scoped;
use crate::error::{ApiError, Result};
use crate::extract::{Body, LastEventId, Path, Query, parse_list};
use crate::reply::sse;

const CHANNELS: [&str; 9] = [
    "lifecycle",
    "input",
    "values",
    "updates",
    "messages",
    "tools",
    "tasks",
    "checkpoints",
    "custom",
];

/// The channels and namespaces of a subscription are limited, because they stay in memory while its stream is open, and
/// every event is compared with them.
const MAX_FILTER_ENTRIES: usize = 1000;

pub(super) fn routes() -> Routes {
    routes![stream_thread, subscribe]
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ThreadMode {
    RunModes,
    Lifecycle,
    StateUpdate,
}

impl ThreadMode {
    fn includes(self, event: &StreamEvent) -> bool {
        match (event.scope(), event.name()) {
            (EventScope::Channels(_), _) => false,
            (_, "state_update") => self == Self::StateUpdate,
            // A `metadata` event marks the start or the end of a run.
            (_, "metadata") => matches!(self, Self::RunModes | Self::Lifecycle),
            _ => self == Self::RunModes,
        }
    }
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
struct ThreadModes {
    /// `run_modes` (the default), `lifecycle` or `state_update`.
    stream_modes: Vec<String>,
    /// An alias of `stream_modes`, which the SDKs use.
    stream_mode: Vec<String>,
}

/// Stream a thread's runs from now on, or after `Last-Event-ID`
#[utoipa::path(
    get, path = "/threads/{thread_id}/stream", tag = "Threads",
    params(ThreadModes, ("Last-Event-ID" = Option<String>, Header, description = "`-` replays everything")),
    responses((status = OK, content_type = "text/event-stream")),
)]
async fn stream_thread(
    Scoped(runtime): Scoped<Runtime>,
    Path(thread_id): Path<ThreadId>,
    Query(requested): Query<ThreadModes>,
    RawQuery(query): RawQuery,
    LastEventId(after): LastEventId,
) -> Result<Response> {
    let mut modes = [
        parse_list("stream_modes", requested.stream_modes)?,
        parse_list("stream_mode", requested.stream_mode)?,
    ]
    .concat();
    if modes.is_empty() {
        modes.push(ThreadMode::RunModes);
    }
    let mut subscription = runtime.threads().subscribe(thread_id, after);
    // Subscribing succeeds even if the thread does not exist, so this lookup provides the 404.
    runtime.threads().get(thread_id).await?;
    if modes.contains(&ThreadMode::StateUpdate) {
        subscription.include_state_updates();
    }
    let events = sse::stream_thread(subscription, move |event, out| {
        if modes.iter().any(|mode| mode.includes(event)) {
            sse::write_frame(out, event.name(), Some(event.id.into()), |out| event.write_data(out));
        }
    });
    // The SDKs reconnect at this location.
    let location = format!("/threads/{thread_id}/stream?{}", query.unwrap_or_default());
    Ok(([(LOCATION, location)], events).into_response())
}

#[derive(Deserialize, ToSchema)]
struct Subscription {
    /// `lifecycle`, `input`, `values`, `updates`, `messages`, `tools`, `tasks`, `checkpoints`, `custom` or `custom:NAME`.
    #[serde(default)]
    #[schema(required, min_items = 1)]
    channels: Vec<String>,
    /// Only events whose namespace starts with one of these. A segment may omit its `:ID` suffix: `tools` matches every
    /// `tools:CALL_ID`.
    #[serde(default)]
    namespaces: Vec<Vec<String>>,
    /// How many segments an event's namespace may have after the matching entry of `namespaces`.
    depth: Option<usize>,
    /// Only events with a higher `seq`.
    since: Option<i64>,
}

/// Stream a thread's events by channel: first the stored ones, then live ones
#[utoipa::path(
    post, path = "/threads/{thread_id}/stream/events", tag = "Threads", request_body = Subscription,
    responses(
        (status = OK, content_type = "text/event-stream"),
        (status = BAD_REQUEST, body = ApiError, description = "No channel, or an unknown one"),
    ),
)]
async fn subscribe(
    Scoped(runtime): Scoped<Runtime>,
    Path(thread_id): Path<ThreadId>,
    LastEventId(after): LastEventId,
    Body(subscription): Body<Subscription>,
) -> Result<Response> {
    subscription.check()?;
    // Start after the later of `since` and `Last-Event-ID`. Without either, replay every stored event.
    let since = subscription
        .since
        .map(EventId::from)
        .max(after)
        .max(Some(EventId::START));
    Ok(sse::stream_thread(
        runtime.threads().subscribe(thread_id, since),
        move |event, out| {
            let EventScope::Channels(run_id) = event.scope() else {
                return;
            };
            // An event's name is its topic, followed by the segments of its namespace.
            let mut segments = event.name().split('|');
            let topic = segments.next().unwrap_or_default();
            let namespace: Vec<_> = segments.collect();
            if subscription.matches_topic(topic) && subscription.matches_namespace(&namespace) {
                write_envelope(out, event, run_id, unqualified(topic), &namespace);
            }
        },
    ))
}

impl Subscription {
    fn check(&self) -> Result<()> {
        let namespace_entries: usize = self.namespaces.iter().map(|segments| segments.len().max(1)).sum();
        if self.channels.len() + namespace_entries > MAX_FILTER_ENTRIES {
            let detail = format!("channels, namespaces: there are more than {MAX_FILTER_ENTRIES} entries in all");
            return Err(ApiError::invalid(detail));
        }
        let is_known = |channel: &str| {
            CHANNELS.contains(&channel) || channel.strip_prefix("custom:").is_some_and(|name| !name.is_empty())
        };
        let problem = match self.channels.iter().find(|channel| !is_known(channel)) {
            Some(unknown) => format!("`{unknown}` is unknown"),
            None if self.channels.is_empty() => "at least one is needed".to_owned(),
            None => return Ok(()),
        };
        let detail = format!("channels: {problem}; there are {} and custom:NAME", CHANNELS.join(", "));
        Err(ApiError::new(StatusCode::BAD_REQUEST, detail))
    }

    /// A topic is a channel, or a part of one such as `input.requested` or `custom:NAME`.
    fn matches_topic(&self, topic: &str) -> bool {
        let parent_channel = topic.split(['.', ':']).next().unwrap_or(topic);
        self.channels
            .iter()
            .any(|channel| channel == topic || channel == parent_channel)
    }

    fn matches_namespace(&self, namespace: &[&str]) -> bool {
        let matches_prefix = |prefix: &[String]| {
            let Some(depth) = namespace.len().checked_sub(prefix.len()) else {
                return false;
            };
            self.depth.is_none_or(|max_depth| depth <= max_depth)
                && prefix
                    .iter()
                    .zip(namespace)
                    .all(|(wanted, found)| wanted == found || wanted == unqualified(found))
        };
        self.namespaces.is_empty() || self.namespaces.iter().any(|prefix| matches_prefix(prefix))
    }
}

/// Strips the qualifier: `tools:CALL_ID` becomes `tools`, and `custom:NAME` becomes `custom`.
fn unqualified(name: &str) -> &str {
    name.split_once(':').map_or(name, |(bare, _)| bare)
}

fn write_envelope(out: &mut Vec<u8>, event: &StreamEvent, run_id: RunId, method: &str, namespace: &[&str]) {
    let seq = i64::from(event.id);
    // The JavaScript SDK learns from an id of this form which run has begun or ended.
    let id_prefix = if method == "lifecycle" {
        format!("synth:{run_id}:")
    } else {
        String::new()
    };
    let namespace = json::to_text(namespace);
    // An event's id is its time in microseconds, and `timestamp` is in milliseconds.
    let timestamp = seq / 1000;
    sse::write_frame(out, method, Some(seq), |out| {
        write!(
            out,
            r#"{{"type":"event","event_id":"{id_prefix}{seq}","seq":{seq},"method":"{method}","#
        )
        .expect("writing to a Vec cannot fail");
        write!(
            out,
            r#""params":{{"namespace":{namespace},"timestamp":{timestamp},"data":"#
        )
        .expect("writing to a Vec cannot fail");
        event.write_data(out);
        out.extend_from_slice(b"}}");
    });
}

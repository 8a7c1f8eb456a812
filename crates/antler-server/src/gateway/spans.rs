//! A run's spans, from which the console draws its timeline.

use antler_protocol::{RunId, Span, ThreadId};
use antler_runtime::Runtime;
use axum::Json;
use serde::Serialize;
use utoipa::ToSchema;

use crate::api::routes::{Routes, routes};
use crate::auth::Scoped;
use crate::error::Result;
use crate::extract::Path;

pub(super) fn routes() -> Routes {
    routes![list_spans]
}

#[derive(Serialize, ToSchema)]
struct RunSpans {
    /// In the order in which they began.
    spans: Vec<Span>,
}

/// List what a run has spent its time on: its model calls, tool calls and waits
#[utoipa::path(
    get, path = "/api/threads/{thread_id}/runs/{run_id}/spans", tag = "Chats",
    responses((status = OK, body = RunSpans)),
)]
async fn list_spans(
    Scoped(runtime): Scoped<Runtime>,
    Path((thread_id, run_id)): Path<(ThreadId, RunId)>,
) -> Result<Json<RunSpans>> {
    let spans = runtime.runs().spans(thread_id, run_id).await?;
    Ok(Json(RunSpans { spans }))
}

//! Maps each route of a single thread to the action that the project's auth handlers are asked about.
//!
//! Every route with a `{thread_id}` is checked, so a new route cannot be left unprotected by mistake. A route that is
//! not listed here counts as a read for `GET` and `HEAD`, and as an update for any other method.

use antler_protocol::ThreadId;
use antler_runtime::{Runtime, RuntimeError, ThreadAction};
use axum::http::Method;

use crate::error::{ApiError, Result};

/// Asks the project's auth handlers whether the user may access the thread. `route` must not include a mount prefix.
pub(super) async fn check(runtime: &Runtime, method: &Method, route: &str, thread_id: &str) -> Result<()> {
    let subroute = route.strip_prefix("/threads/{thread_id}").unwrap_or(route);
    let Some(action) = action_of(method, subroute) else {
        return Ok(());
    };
    let unknown = |_| ApiError::not_found(format!("Thread with ID {thread_id} not found"));
    let thread_id: ThreadId = thread_id.parse().map_err(unknown)?;
    match runtime.threads().authorize(thread_id, action).await {
        // A client may subscribe, or send its first command, before the thread exists. Both routes check access again
        // later.
        Err(RuntimeError::NotFound(_)) if matches!(subroute, "/stream/events" | "/commands") => Ok(()),
        checked => Ok(checked?),
    }
}

/// Returns `None` for the routes where the runtime calls the handlers itself, because the handlers need fields of
/// the request's body.
fn action_of(method: &Method, subroute: &str) -> Option<ThreadAction> {
    Some(match (method.as_str(), subroute) {
        ("PATCH", "") | ("POST", "/runs" | "/runs/wait" | "/runs/stream" | "/runs/crons") => return None,
        ("GET" | "HEAD", _) | ("POST", "/history" | "/state/checkpoint" | "/copy" | "/stream/events" | "/commands") => {
            ThreadAction::Read
        }
        ("DELETE", "" | "/runs/{run_id}") => ThreadAction::Delete,
        _ => ThreadAction::Update,
    })
}

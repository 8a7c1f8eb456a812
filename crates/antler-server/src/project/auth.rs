//! Identifies a request's client for the project's Python code, by calling the `authenticate` handler that the
//! project's `auth.path` points to.
//!
//! The project's auth handlers protect the LangGraph routes and every route of a thread. On those routes all users
//! share one owner, and the handlers' filters decide what each user sees. On the other routes each user is a separate
//! owner. If `config.yaml` has an `auth` section, it protects those other routes instead of the handlers.

use std::collections::BTreeMap;
use std::sync::Arc;

use antler_host::Host;
use antler_protocol::{JsonObject, Owner, Requester};
use antler_runtime::{Runtime, handler_error};
use axum::body::Body;
use axum::extract::{FromRequestParts, MatchedPath, RawPathParams, Request, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::middleware::Next;
use axum::response::Response;
use serde_json::{Value, json};

use super::exchange::RequestHead;
use super::loopback::Loopback;
use super::thread_access;
use super::web::RequiresAuth;
use crate::app::without_prefix;
use crate::auth::{Identity, is_public};
use crate::body_budget::UNMETERED_BYTES;
use crate::error::{ApiError, Result};

/// Limits the body that is read for an `authenticate` handler with a `body` parameter, because the client is not
/// authenticated yet.
const MAX_HANDLER_BODY_BYTES: usize = 16 * UNMETERED_BYTES;
/// The first path segments of the LangGraph routes. `scheduled-tasks` is included because a task is a cron whose runs
/// are in threads, so it must have the same owner as crons and threads.
const LANGGRAPH_COLLECTIONS: [&str; 8] = [
    "threads",
    "runs",
    "assistants",
    "store",
    "a2a",
    ".well-known",
    "info",
    "scheduled-tasks",
];

pub(crate) async fn identify(State(runtime): State<Runtime>, request: Request, next: Next) -> Result<Response> {
    let (mut parts, mut body) = request.into_parts();
    let matched = parts.extensions.get::<MatchedPath>().cloned();
    let route = matched.as_ref().map_or("/*", MatchedPath::as_str);
    let is_protected_custom_route = parts.extensions.get::<RequiresAuth>().is_some();
    let is_langgraph = is_protected_custom_route || is_langgraph_route(route);
    let uses_auth_handlers = runtime.host().project().auth.is_some()
        && (is_protected_custom_route || !is_public(route))
        && (is_langgraph || runtime.config().auth.is_none());
    let params = path_params(&mut parts).await;

    let mut requester = Requester {
        user: None,
        configurable: configurable_headers(runtime.host(), &parts),
    };
    let mut owner = None;
    if let Some(Loopback(scope)) = parts.extensions.get() {
        // A Python worker made this request, on behalf of the owner and the user in `scope`.
        owner = Some(runtime.owner_of(scope.as_ref()));
        requester.user = scope.as_ref().and_then(|scope| scope.requester.as_ref()?.user.clone());
    } else if uses_auth_handlers {
        requester.user = Some(authenticate(runtime.host(), &parts, &params, &mut body).await?);
        owner = Some(match requester.personal_owner() {
            Some(personal) if !is_langgraph => personal,
            _ => Requester::shared_owner(),
        });
    }

    let has_user = requester.user.is_some();
    if has_user || !requester.configurable.is_empty() {
        let requester = Arc::new(requester);
        if let (Some(owner), Some(thread_id)) = (&owner, params.get("thread_id"))
            && has_user
            && !is_protected_custom_route
        {
            let runtime = runtime.for_owner(owner.clone()).for_requester(requester.clone());
            thread_access::check(&runtime, &parts.method, without_prefix(route), thread_id).await?;
        }
        parts.extensions.insert(requester);
    }
    if let Some(owner) = owner {
        parts.extensions.insert::<Owner>(owner.clone());
        parts.extensions.insert(Identity {
            is_admin: owner.is_operator(),
            owner,
            session: None,
        });
    }
    Ok(next.run(Request::from_parts(parts, body)).await)
}

async fn authenticate(
    host: &Host,
    parts: &Parts,
    params: &BTreeMap<String, String>,
    body: &mut Body,
) -> Result<JsonObject> {
    let mut request = json!(RequestHead::of(parts));
    request["path_params"] = json!(params);
    request["body"] = Value::Null;
    if host.load().await.map_err(handler_error)?.auth_reads_body {
        let too_large = |_| {
            let detail = format!(
                "The body cannot be read, or is larger than {} MiB",
                MAX_HANDLER_BODY_BYTES >> 20
            );
            ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, detail)
        };
        let bytes = axum::body::to_bytes(std::mem::take(body), MAX_HANDLER_BODY_BYTES).await;
        let bytes = bytes.map_err(too_large)?;
        request["body"] = serde_json::from_slice(&bytes).unwrap_or_default();
        *body = bytes.into();
    }
    let answer = host.request("auth.authenticate", &request).await;
    Ok(answer.and_then(|reply| reply.json()).map_err(handler_error)?)
}

async fn path_params(parts: &mut Parts) -> BTreeMap<String, String> {
    let params = RawPathParams::from_request_parts(parts, &()).await;
    let params = params.iter().flatten();
    params
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .collect()
}

fn configurable_headers(host: &Host, parts: &Parts) -> JsonObject {
    let header_filter = &host.project().headers;
    let allowed = parts
        .headers
        .iter()
        .filter(|(name, _)| header_filter.allows(name.as_str()));
    allowed
        .map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()))
        .collect()
}

fn is_langgraph_route(route: &str) -> bool {
    let route = without_prefix(route).trim_end_matches('/');
    let collection = route.split('/').nth(1).unwrap_or_default();
    route == "/mcp" || route.contains("{thread_id}") || LANGGRAPH_COLLECTIONS.contains(&collection)
}

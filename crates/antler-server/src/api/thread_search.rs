//! Searching and counting threads.

use std::collections::BTreeMap;

use antler_protocol::{JsonObject, Limit, Page, SortOrder, ThreadFilter, ThreadId, ThreadSort, ThreadStatus};
use antler_runtime::{Runtime, RuntimeError, ThreadQuery};
use axum::Json;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use utoipa::ToSchema;

use super::extraction::Extraction;
use super::threads::without_ttl;
use crate::api::routes::{Routes, routes};
use crate::auth::Scoped;
use crate::error::Result;
use crate::extract::Body;
use crate::reply::{Selection, json_array_from_stream, trim_to_page};

const FIELDS: [&str; 11] = [
    "thread_id",
    "created_at",
    "updated_at",
    "state_updated_at",
    "metadata",
    "config",
    "context",
    "status",
    "values",
    "interrupts",
    "error",
];

pub(super) fn routes() -> Routes {
    routes![search_threads, count_threads]
}

#[derive(Deserialize, ToSchema)]
struct ThreadSearch {
    /// Matches threads whose metadata contains these keys and values.
    #[schema(value_type = Object)]
    #[serde(default)]
    metadata: JsonObject,
    /// Matches threads whose current state contains these keys and values.
    #[schema(value_type = Object)]
    #[serde(default)]
    values: JsonObject,
    status: Option<ThreadStatus>,
    #[serde(default)]
    ids: Vec<ThreadId>,
    #[serde(default)]
    limit: Limit,
    #[serde(default)]
    offset: u32,
    #[serde(default)]
    sort_by: ThreadSort,
    #[serde(default)]
    sort_order: SortOrder,
    /// Return only these fields.
    #[serde(default)]
    select: Vec<String>,
    /// Maps names to paths such as `values.messages[-1].content`. The values are returned under `extracted`.
    #[serde(default)]
    extract: BTreeMap<String, String>,
}

/// Search threads
#[utoipa::path(
    post, path = "/threads/search", tag = "Threads", request_body = ThreadSearch,
    responses((status = OK, body = Vec<Object>, description = "Threads, or their selected fields")),
)]
async fn search_threads(Scoped(runtime): Scoped<Runtime>, Body(search): Body<ThreadSearch>) -> Result<Response> {
    let selection = Selection::new(search.select, &FIELDS)?;
    let extraction = Extraction::new(search.extract)?;
    let ids = if search.ids.is_empty() { None } else { Some(search.ids) };
    let query = ThreadQuery {
        filter: ThreadFilter {
            ids,
            status: search.status,
            metadata: search.metadata,
            values: search.values,
        },
        sort: search.sort_by,
        order: search.sort_order,
        page: Page {
            limit: search.limit,
            offset: search.offset,
        },
    };
    let mut found = runtime.threads().search(&query).await?;
    let next_page = trim_to_page(&mut found, query.page);
    let needs_values = selection.includes("values") || extraction.needs_values();
    let items = async_stream::try_stream! {
        for thread in found {
            let thread = if needs_values {
                match thread.with_values(&runtime.threads()).await {
                    // The thread was deleted after the search.
                    Err(RuntimeError::NotFound(_)) => continue,
                    loaded => loaded?,
                }
            } else {
                thread.without_values()
            };
            let extracted = extraction.apply(&thread);
            let mut fields = selection.apply(&without_ttl(thread));
            if let Some(extracted) = extracted {
                fields.insert("extracted".to_owned(), extracted);
            }
            yield fields;
        }
    };
    Ok((next_page, json_array_from_stream(items).await?).into_response())
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(default)]
struct ThreadCount {
    #[schema(value_type = Object)]
    metadata: JsonObject,
    #[schema(value_type = Object)]
    values: JsonObject,
    status: Option<ThreadStatus>,
}

/// Count threads
#[utoipa::path(
    post, path = "/threads/count", tag = "Threads", request_body = ThreadCount,
    responses((status = OK, body = u64, content_type = "application/json")),
)]
async fn count_threads(Scoped(runtime): Scoped<Runtime>, Body(count): Body<ThreadCount>) -> Result<Json<u64>> {
    let ThreadCount {
        metadata,
        values,
        status,
    } = count;
    Ok(Json(
        runtime
            .threads()
            .count(&ThreadFilter {
                ids: None,
                status,
                metadata,
                values,
            })
            .await?,
    ))
}

//! The store: JSON items by namespace and key, shared between threads.

use std::num::NonZeroU32;
use std::time::Duration;

use antler_protocol::{Item, ItemFilter, JsonObject, Namespace, NamespacePattern, ScoredItem};
use antler_runtime::{ItemPut, ItemQuery, Runtime};
use axum::Json;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::api::routes::{Routes, routes};
use crate::auth::Scoped;
use crate::error::{ApiError, Result};
use crate::extract::{Body, Flag, Query};

const DEFAULT_ITEM_LIMIT: u32 = 10;
const DEFAULT_NAMESPACE_LIMIT: u32 = 100;

pub(super) fn routes() -> Routes {
    routes![put_item, get_item, delete_item, search_items, list_namespaces]
}

#[derive(Deserialize, ToSchema)]
struct StorePut {
    namespace: Namespace,
    key: String,
    #[schema(value_type = Object)]
    value: JsonObject,
    index: Option<Indexing>,
    /// In minutes.
    #[schema(exclusive_minimum = 0)]
    ttl: Option<f64>,
}

/// Whether to embed the item, or the paths of the fields to embed.
#[derive(Deserialize, ToSchema)]
#[serde(untagged, expecting = "expected false or a list of paths")]
enum Indexing {
    Switch(bool),
    Fields(Vec<String>),
}

/// Add or replace an item
#[utoipa::path(put, path = "/store/items", tag = "Store", request_body = StorePut, responses((status = NO_CONTENT)))]
async fn put_item(Scoped(runtime): Scoped<Runtime>, Body(request): Body<StorePut>) -> Result<StatusCode> {
    let StorePut {
        namespace,
        key,
        value,
        index,
        ttl,
    } = request;
    // `None` embeds the configured fields, and an empty list embeds nothing.
    let index = match index {
        None | Some(Indexing::Switch(true)) => None,
        Some(Indexing::Switch(false)) => Some(Vec::new()),
        Some(Indexing::Fields(paths)) => Some(paths),
    };
    if ttl.is_some_and(|minutes| minutes <= 0.0) {
        return Err(ApiError::invalid("ttl: expected a number of minutes above 0"));
    }
    let ttl = ttl.map(|minutes| Duration::try_from_secs_f64(minutes * 60.0).unwrap_or(Duration::MAX));
    runtime
        .store()
        .put(ItemPut {
            namespace,
            key,
            value,
            index,
            ttl,
        })
        .await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct StoreGet {
    /// The namespace's labels, joined with dots.
    namespace: String,
    key: String,
    /// Whether this read restarts the item's time to live.
    #[param(value_type = Option<bool>)]
    refresh_ttl: Option<Flag>,
}

/// Get an item, or null
#[utoipa::path(get, path = "/store/items", tag = "Store", params(StoreGet), responses((status = OK, body = Option<Item>)))]
async fn get_item(Scoped(runtime): Scoped<Runtime>, Query(query): Query<StoreGet>) -> Result<Json<Option<Item>>> {
    let namespace =
        Namespace::from_dotted(&query.namespace).map_err(|reason| ApiError::invalid(format!("namespace: {reason}")))?;
    Ok(Json(
        runtime
            .store()
            .get(&namespace, &query.key, query.refresh_ttl.map(|flag| flag.0))
            .await?,
    ))
}

#[derive(Deserialize, ToSchema)]
struct StoreDelete {
    namespace: Namespace,
    key: String,
}

/// Delete an item, if it exists
#[utoipa::path(delete, path = "/store/items", tag = "Store", request_body = StoreDelete, responses((status = NO_CONTENT)))]
async fn delete_item(Scoped(runtime): Scoped<Runtime>, Body(request): Body<StoreDelete>) -> Result<StatusCode> {
    runtime.store().delete(&request.namespace, request.key).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, ToSchema)]
struct StoreSearch {
    #[serde(default)]
    namespace_prefix: Namespace,
    /// Maps each field name to a value that the field must equal, to a nested filter, or to an object of operators:
    /// `$eq`, `$ne`, `$in`, `$nin`, `$gt`, `$gte`, `$lt`, `$lte`.
    #[serde(default)]
    #[schema(value_type = Object)]
    filter: ItemFilter,
    /// Ranks the results by semantic similarity, if `store.index` is configured.
    query: Option<String>,
    /// 10 by default.
    limit: Option<u32>,
    #[serde(default)]
    offset: u32,
    /// Whether this read restarts the results' time to live.
    refresh_ttl: Option<bool>,
}

#[derive(Serialize, ToSchema)]
struct ItemList {
    items: Vec<ScoredItem>,
}

/// Search items
#[utoipa::path(post, path = "/store/items/search", tag = "Store", request_body = StoreSearch, responses((status = OK, body = ItemList)))]
async fn search_items(Scoped(runtime): Scoped<Runtime>, Body(search): Body<StoreSearch>) -> Result<Json<ItemList>> {
    let query = ItemQuery {
        prefix: search.namespace_prefix,
        filter: search.filter,
        query: search.query,
        limit: search.limit.unwrap_or(DEFAULT_ITEM_LIMIT) as usize,
        offset: search.offset as usize,
        refresh_ttl: search.refresh_ttl,
    };
    Ok(Json(ItemList {
        items: runtime.store().search(query).await?,
    }))
}

#[derive(Deserialize, ToSchema)]
struct NamespaceSearch {
    /// Here and in `suffix`, `*` matches any label.
    #[serde(default)]
    prefix: Namespace,
    #[serde(default)]
    suffix: Namespace,
    /// Longer namespaces are cut to this many labels.
    #[schema(value_type = Option<u32>, minimum = 1)]
    max_depth: Option<NonZeroU32>,
    /// 100 by default.
    limit: Option<u32>,
    #[serde(default)]
    offset: u32,
}

#[derive(Serialize, ToSchema)]
struct NamespaceList {
    namespaces: Vec<Namespace>,
}

/// List the namespaces that hold items
#[utoipa::path(
    post, path = "/store/namespaces", tag = "Store", request_body = NamespaceSearch,
    responses((status = OK, body = NamespaceList)),
)]
async fn list_namespaces(
    Scoped(runtime): Scoped<Runtime>,
    Body(search): Body<NamespaceSearch>,
) -> Result<Json<NamespaceList>> {
    let NamespaceSearch {
        prefix,
        suffix,
        max_depth,
        limit,
        offset,
    } = search;
    let pattern = NamespacePattern {
        prefix,
        suffix,
        max_depth: max_depth.map(|depth| depth.get() as usize),
    };
    let namespaces = runtime
        .store()
        .namespaces(
            &pattern,
            limit.unwrap_or(DEFAULT_NAMESPACE_LIMIT) as usize,
            offset as usize,
        )
        .await?;
    Ok(Json(NamespaceList { namespaces }))
}

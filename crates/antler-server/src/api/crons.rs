//! Crons: runs that start on a schedule.

use antler_protocol::{
    Cron, CronFilter, CronId, CronPatch, CronSort, JsonObject, Limit, Page, RunId, RunRequest, RunStatus, SortOrder,
    ThreadId, Timestamp, json,
};
use antler_runtime::{CronQuery, Runtime};
use axum::Json;
use axum::http::StatusCode;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::openapi::{AllOfBuilder, ObjectBuilder, Ref, RefOr, Schema};
use utoipa::{PartialSchema, ToSchema};

use crate::api::routes::{Routes, routes};
use crate::auth::Scoped;
use crate::error::Result;
use crate::extract::{Body, Path, RawBody, parse_object};
use crate::reply::{Selection, page_response};

const FIELDS: [&str; 15] = [
    "cron_id",
    "assistant_id",
    "thread_id",
    "schedule",
    "timezone",
    "end_time",
    "enabled",
    "on_run_completed",
    "next_run_date",
    "payload",
    "metadata",
    "user_id",
    "created_at",
    "updated_at",
    "now",
];

pub(super) fn routes() -> Routes {
    routes![
        create_cron,
        create_thread_cron,
        get_cron,
        update_cron,
        delete_cron,
        get_last_cron_run,
        search_crons,
        count_crons
    ]
}

/// The OpenAPI schema of a new cron: the cron's fields, a required schedule, and the fields of a run. The body itself
/// is parsed as a [`CronPatch`].
struct CronCreate;

impl PartialSchema for CronCreate {
    fn schema() -> RefOr<Schema> {
        let parts = AllOfBuilder::new()
            .item(Ref::from_schema_name(CronPatch::name()))
            .item(Ref::from_schema_name(RunRequest::name()))
            .item(
                ObjectBuilder::new()
                    .property("schedule", String::schema())
                    .required("schedule"),
            );
        Schema::AllOf(parts.build()).into()
    }
}

impl ToSchema for CronCreate {}

/// Schedule runs, each on a new thread
#[utoipa::path(post, path = "/runs/crons", tag = "Crons", request_body = CronCreate, responses((status = OK, body = Cron)))]
async fn create_cron(Scoped(runtime): Scoped<Runtime>, Body(fields): Body<CronPatch>) -> Result<Json<Cron>> {
    Ok(Json(runtime.crons().create(None, fields).await?))
}

/// Schedule runs on a thread
#[utoipa::path(
    post, path = "/threads/{thread_id}/runs/crons", tag = "Crons", request_body = CronCreate,
    responses((status = OK, body = Cron)),
)]
async fn create_thread_cron(
    Scoped(runtime): Scoped<Runtime>,
    Path(thread_id): Path<ThreadId>,
    Body(fields): Body<CronPatch>,
) -> Result<Json<Cron>> {
    Ok(Json(runtime.crons().create(Some(thread_id), fields).await?))
}

/// Get a cron
#[utoipa::path(get, path = "/runs/crons/{cron_id}", tag = "Crons", responses((status = OK, body = Cron)))]
async fn get_cron(Scoped(runtime): Scoped<Runtime>, Path(cron_id): Path<CronId>) -> Result<Json<Cron>> {
    Ok(Json(runtime.crons().get(cron_id).await?))
}

/// Change a cron, or fields of the request that starts its runs
#[utoipa::path(patch, path = "/runs/crons/{cron_id}", tag = "Crons", request_body = CronPatch, responses((status = OK, body = Cron)))]
async fn update_cron(
    Scoped(runtime): Scoped<Runtime>,
    Path(cron_id): Path<CronId>,
    RawBody(body): RawBody,
) -> Result<Json<Cron>> {
    // Elsewhere a null field counts as absent, but a null `end_time` clears the end time.
    let clears_end_time = body.get("end_time").is_some_and(Value::is_null);
    let mut patch: CronPatch = parse_object(body)?;
    if clears_end_time {
        patch.end_time = Some(None);
    }
    Ok(Json(runtime.crons().update(cron_id, patch).await?))
}

/// Delete a cron
#[utoipa::path(delete, path = "/runs/crons/{cron_id}", tag = "Crons", responses((status = NO_CONTENT)))]
async fn delete_cron(Scoped(runtime): Scoped<Runtime>, Path(cron_id): Path<CronId>) -> Result<StatusCode> {
    runtime.crons().delete(cron_id).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Serialize, ToSchema)]
struct CronRun {
    run_id: RunId,
    thread_id: ThreadId,
    status: RunStatus,
    created_at: Timestamp,
}

/// Get a cron's newest run, or null if none of its runs exists
#[utoipa::path(get, path = "/runs/crons/{cron_id}/last-run", tag = "Crons", responses((status = OK, body = Option<CronRun>)))]
async fn get_last_cron_run(
    Scoped(runtime): Scoped<Runtime>,
    Path(cron_id): Path<CronId>,
) -> Result<Json<Option<CronRun>>> {
    let crons = runtime.crons();
    // Reading the cron checks that the caller may see it.
    crons.get(cron_id).await?;
    let runs = crons.runs(cron_id, Limit::ONE).await?;
    Ok(Json(runs.latest.first().map(|run| CronRun {
        run_id: run.run_id,
        thread_id: run.thread_id,
        status: run.status,
        created_at: run.created_at,
    })))
}

#[derive(Deserialize, ToSchema)]
struct CronCriteria {
    /// A graph's name or an assistant's UUID.
    assistant_id: Option<String>,
    thread_id: Option<ThreadId>,
    enabled: Option<bool>,
    /// Matches crons whose metadata contains these keys and values.
    #[serde(default)]
    #[schema(value_type = Object)]
    metadata: JsonObject,
}

impl CronCriteria {
    fn into_filter(self, runtime: &Runtime) -> Result<CronFilter> {
        let Self {
            assistant_id,
            thread_id,
            enabled,
            metadata,
        } = self;
        let assistant_id = assistant_id
            .map(|reference| runtime.assistants().resolve_id(&reference))
            .transpose()?;
        Ok(CronFilter {
            assistant_id,
            thread_id,
            enabled,
            metadata,
        })
    }
}

// This repeats the fields of `CronCriteria`, because with `#[serde(flatten)]` an error would not name its field.
#[derive(Deserialize, ToSchema)]
struct CronSearch {
    /// A graph's name or an assistant's UUID.
    assistant_id: Option<String>,
    thread_id: Option<ThreadId>,
    enabled: Option<bool>,
    /// Matches crons whose metadata contains these keys and values.
    #[serde(default)]
    #[schema(value_type = Object)]
    metadata: JsonObject,
    #[serde(default)]
    limit: Limit,
    #[serde(default)]
    offset: u32,
    #[serde(default)]
    sort_by: CronSort,
    #[serde(default)]
    sort_order: SortOrder,
    /// Return only these fields. `now` is the server's time.
    #[serde(default)]
    select: Vec<String>,
}

/// Search crons
#[utoipa::path(
    post, path = "/runs/crons/search", tag = "Crons", request_body = CronSearch,
    responses((status = OK, body = Vec<Object>, description = "Crons, or their selected fields")),
)]
async fn search_crons(Scoped(runtime): Scoped<Runtime>, Body(search): Body<CronSearch>) -> Result<Response> {
    let CronSearch {
        assistant_id,
        thread_id,
        enabled,
        metadata,
        limit,
        offset,
        sort_by,
        sort_order,
        select,
    } = search;
    let wants_now = select.iter().any(|field| field == "now");
    let now = Timestamp::now();
    let selection = Selection::new(select, &FIELDS)?;
    let filter = CronCriteria {
        assistant_id,
        thread_id,
        enabled,
        metadata,
    }
    .into_filter(&runtime)?;
    let query = CronQuery {
        filter,
        sort: sort_by,
        order: sort_order,
        page: Page { limit, offset },
    };
    Ok(page_response(
        runtime.crons().search(&query).await?,
        query.page,
        move |cron| {
            let mut fields = selection.apply(&cron);
            if wants_now {
                fields.insert("now".to_owned(), json::to_raw(&now));
            }
            fields
        },
    ))
}

/// Count crons
#[utoipa::path(
    post, path = "/runs/crons/count", tag = "Crons", request_body = CronCriteria,
    responses((status = OK, body = u64, content_type = "application/json")),
)]
async fn count_crons(Scoped(runtime): Scoped<Runtime>, Body(criteria): Body<CronCriteria>) -> Result<Json<u64>> {
    Ok(Json(runtime.crons().count(&criteria.into_filter(&runtime)?).await?))
}

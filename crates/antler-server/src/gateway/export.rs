//! Downloading a thread.

use antler_gateway::Gateway;
use antler_protocol::ThreadId;
use axum::body::Body;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use crate::api::routes::{Routes, routes};
use crate::auth::Scoped;
use crate::error::Result;
use crate::extract::{Path, Query};

pub(super) fn routes() -> Routes {
    routes![export_thread]
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
struct ExportQuery {
    #[param(inline)]
    format: ExportFormat,
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum ExportFormat {
    #[default]
    Markdown,
    Zip,
}

/// Download a thread as Markdown, or as a zip archive with its files
#[utoipa::path(
    get, path = "/api/threads/{thread_id}/export", tag = "Chats", params(ExportQuery),
    responses((status = OK, content(("text/markdown"), ("application/zip")))),
)]
async fn export_thread(
    Scoped(gateway): Scoped<Gateway>,
    Path(thread_id): Path<ThreadId>,
    Query(query): Query<ExportQuery>,
) -> Result<Response> {
    let chat = gateway.chat(thread_id);
    let (content_type, extension, body) = match query.format {
        ExportFormat::Markdown => (
            "text/markdown; charset=utf-8",
            "md",
            chat.export_markdown().await?.into(),
        ),
        ExportFormat::Zip => (
            "application/zip",
            "zip",
            Body::from_stream(chat.export_archive().await?),
        ),
    };
    let disposition = format!("attachment; filename=\"thread-{thread_id}.{extension}\"");
    let headers = [
        (CONTENT_TYPE, content_type),
        (CONTENT_DISPOSITION, &disposition),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    Ok((headers, body).into_response())
}

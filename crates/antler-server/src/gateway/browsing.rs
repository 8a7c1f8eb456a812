//! Browsing a thread's files. Each route takes a path as the agent sees it.

use std::num::NonZeroUsize;

use antler_gateway::{FolderContent, Gateway, PdfPage, encode_path};
use axum::Json;
use axum::body::Body;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::api::routes::{Routes, routes};
use crate::auth::Scoped;
use crate::error::Result;
use crate::extract::{Path, Query};

pub(super) fn routes() -> Routes {
    routes![list_folder, download_folder, get_document_text, get_pdf_page]
}

/// List a folder's entries
#[utoipa::path(
    get, path = "/api/threads/{thread_id}/folders/{*path}", tag = "Files",
    responses((status = OK, body = FolderContent)),
)]
async fn list_folder(
    Scoped(gateway): Scoped<Gateway>,
    Path((thread_id, path)): Path<(String, String)>,
) -> Result<Json<FolderContent>> {
    let thread_folder = gateway.thread_folder(&thread_id)?;
    Ok(Json(thread_folder.folder_content(&format!("/{path}")).await?))
}

/// Download a folder as a zip archive
#[utoipa::path(
    get, path = "/api/threads/{thread_id}/archives/{*path}", tag = "Files",
    responses((status = OK, content_type = "application/zip")),
)]
async fn download_folder(
    Scoped(gateway): Scoped<Gateway>,
    Path((thread_id, path)): Path<(String, String)>,
) -> Result<Response> {
    let archive = gateway.thread_folder(&thread_id)?.archive(&format!("/{path}")).await?;
    let name = encode_path(path.trim_end_matches('/').rsplit('/').next().unwrap_or(&path));
    let disposition = format!("attachment; filename*=UTF-8''{name}.zip");
    let headers = [
        (CONTENT_TYPE, "application/zip"),
        (CONTENT_DISPOSITION, &disposition),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    Ok((headers, Body::from_stream(archive)).into_response())
}

#[derive(Serialize, ToSchema)]
struct DocumentText {
    markdown: String,
}

/// Get a PDF, Word, Excel or PowerPoint file as Markdown
#[utoipa::path(
    get, path = "/api/threads/{thread_id}/documents/{*path}", tag = "Files",
    responses((status = OK, body = DocumentText)),
)]
async fn get_document_text(
    Scoped(gateway): Scoped<Gateway>,
    Path((thread_id, path)): Path<(String, String)>,
) -> Result<Json<DocumentText>> {
    let thread_folder = gateway.thread_folder(&thread_id)?;
    let markdown = thread_folder.document_text(&format!("/{path}")).await?.to_string();
    Ok(Json(DocumentText { markdown }))
}

#[derive(Deserialize)]
struct PdfPageQuery {
    page: Option<NonZeroUsize>,
}

/// Draw one page of a PDF as SVG
#[utoipa::path(
    get, path = "/api/threads/{thread_id}/pages/{*path}", tag = "Files",
    params(("page" = Option<usize>, Query, description = "Counted from 1, which is the default")),
    responses((status = OK, body = PdfPage)),
)]
async fn get_pdf_page(
    Scoped(gateway): Scoped<Gateway>,
    Path((thread_id, path)): Path<(String, String)>,
    Query(query): Query<PdfPageQuery>,
) -> Result<Json<PdfPage>> {
    let thread_folder = gateway.thread_folder(&thread_id)?;
    let number = query.page.unwrap_or(NonZeroUsize::MIN);
    Ok(Json(thread_folder.pdf_page(&format!("/{path}"), number).await?))
}

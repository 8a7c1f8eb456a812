//! Uploading files to a thread, which need not exist yet.

use antler_gateway::{DeletedUpload, Gateway, StoredUploads, UploadLimits, UploadList};
use axum::extract::multipart::MultipartError;
use axum::extract::{DefaultBodyLimit, FromRequest, Multipart, Request};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::delete;
use axum::{Json, RequestExt};
use futures::StreamExt;

use crate::api::routes::{Routes, routes};
use crate::auth::{Caller, Scoped};
use crate::error::{ApiError, Result};
use crate::extract::Path;

/// How much is read beyond `uploads.max_total_size`, to allow for the parts' headers and to drain a rejected request.
const EXTRA_BODY_BYTES: u64 = 32 << 20;

pub(super) fn routes() -> Routes {
    let mut routes = routes![upload, list_uploads, get_upload_limits, delete_upload];
    // A file may be named `list` or `limits`. Those paths have their own routes, so they need a `DELETE` handler too.
    for name in ["list", "limits"] {
        let delete_named = move |gateway, Path(thread_id)| delete_upload(gateway, Path((thread_id, name.to_owned())));
        routes = routes.undocumented(
            &format!("/api/threads/{{thread_id}}/uploads/{name}"),
            delete(delete_named),
        );
    }
    routes
}

/// Upload files, as multipart/form-data with a part named `files` for each
///
/// A rejected request is still read to its end, because a client that is disconnected while it sends never sees the
/// response.
#[utoipa::path(
    post, path = "/api/threads/{thread_id}/uploads", tag = "Files",
    responses((status = OK, body = StoredUploads)),
)]
async fn upload(caller: Caller, Path(thread_id): Path<String>, mut request: Request) -> Result<Json<StoredUploads>> {
    let max_bytes = caller
        .config()
        .uploads
        .max_total_size
        .saturating_add(EXTRA_BODY_BYTES)
        .try_into()
        .unwrap_or(usize::MAX);
    DefaultBodyLimit::max(max_bytes).apply(&mut request);
    let content_type = request
        .headers()
        .get(CONTENT_TYPE)
        .and_then(|value| value.to_str().ok());
    if !content_type.is_some_and(|value| value.to_lowercase().starts_with("multipart/")) {
        let mut body = request.into_limited_body().into_data_stream();
        while let Some(Ok(_)) = body.next().await {}
        return Err(no_files());
    }
    let mut form = Multipart::from_request(request, &()).await.map_err(|_| no_files())?;
    let stored = store_files(caller, &thread_id, &mut form).await;
    if stored.is_err() {
        // Drain the remaining parts, so that the client receives the error.
        while matches!(form.next_field().await, Ok(Some(_))) {}
    }
    stored.map(Json)
}

async fn store_files(caller: Caller, thread_id: &str, form: &mut Multipart) -> Result<StoredUploads> {
    let mut disk = caller.quotas().disk().await?;
    let gateway = Gateway::from(caller);
    let folder = gateway.thread_folder(thread_id)?;
    let mut batch = folder.begin_upload();
    while let Some(mut part) = form.next_field().await? {
        if part.name() == Some("files")
            && let Some(name) = part.file_name()
            && let Some(mut file) = batch.add_file(&unescape_quotes(name)).await?
        {
            while let Some(chunk) = part.chunk().await? {
                disk.reserve(chunk.len() as u64)?;
                file.write(&chunk).await?;
            }
        }
    }
    if batch.is_empty() {
        return Err(no_files());
    }
    Ok(batch.commit().await?)
}

/// List a thread's uploads
#[utoipa::path(
    get, path = "/api/threads/{thread_id}/uploads/list", tag = "Files",
    responses((status = OK, body = UploadList)),
)]
async fn list_uploads(Scoped(gateway): Scoped<Gateway>, Path(thread_id): Path<String>) -> Result<Json<UploadList>> {
    Ok(Json(gateway.thread_folder(&thread_id)?.uploads().await?))
}

/// Get the limits of one upload
#[utoipa::path(
    get, path = "/api/threads/{thread_id}/uploads/limits", tag = "Files",
    responses((status = OK, body = UploadLimits)),
)]
async fn get_upload_limits(Scoped(gateway): Scoped<Gateway>) -> Json<UploadLimits> {
    Json(gateway.upload_limits())
}

/// Delete an upload
#[utoipa::path(
    delete, path = "/api/threads/{thread_id}/uploads/{filename}", tag = "Files",
    responses((status = OK, body = DeletedUpload)),
)]
async fn delete_upload(
    Scoped(gateway): Scoped<Gateway>,
    Path((thread_id, filename)): Path<(String, String)>,
) -> Result<Json<DeletedUpload>> {
    Ok(Json(gateway.thread_folder(&thread_id)?.delete_upload(&filename).await?))
}

fn no_files() -> ApiError {
    ApiError::invalid("files: send multipart/form-data with a part named `files` for each file")
}

impl From<MultipartError> for ApiError {
    fn from(error: MultipartError) -> Self {
        // axum reports a client's disconnect as a server error.
        let status = if error.status().is_client_error() {
            error.status()
        } else {
            StatusCode::BAD_REQUEST
        };
        Self::new(status, format!("The upload could not be read: {}", error.body_text()))
    }
}

/// Browsers and most HTTP clients send a `"` in a file's name as `%22`, and escape no other printable character.
fn unescape_quotes(file_name: &str) -> String {
    file_name.replace("%22", "\"")
}

//! Serves a thread's files to a preview, as a static web server would.

use antler_sandbox::{FileErrorKind, USER_DATA, Workspace};
use axum::extract::Request;
use axum::http::header::CONTENT_TYPE;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use percent_encoding::percent_decode_str;

use super::PreviewPath;
use super::rewrite::{self, Syntax};
use crate::error::{ApiError, Result};
use crate::gateway::{content_type, stream_file};

/// Serves the file that `url` names. A path under `USER_DATA` is used as it is. Any other path is relative to `folder`,
/// so that `/style.css` is found next to the page.
pub(super) async fn serve(
    files: &Workspace,
    folder: &str,
    url: &PreviewPath<'_>,
    request: Request,
) -> Result<Response> {
    let (request, _) = request.into_parts();
    if !matches!(request.method, Method::GET | Method::HEAD) {
        let detail = "A file preview is read-only";
        return Err(ApiError::new(StatusCode::METHOD_NOT_ALLOWED, detail));
    }
    let mut path = percent_decode_str(url.subpath).decode_utf8_lossy().into_owned();
    // A browser resolves `..` itself, but a percent-encoded `..` could reach the skills folder, or a folder that
    // threads share.
    if path.split('/').any(|name| name == "..") {
        let detail = "A preview's path cannot contain `..`";
        return Err(ApiError::new(StatusCode::FORBIDDEN, detail));
    }
    if !path.starts_with(USER_DATA) {
        path.insert_str(0, folder);
    }
    if path.ends_with('/') {
        path.push_str("index.html");
    }
    let file = match files.open(&path).await {
        Err(error) if matches!(error.kind, FileErrorKind::IsFolder) => {
            return Ok(Redirect::temporary(&format!("{}{}/", url.root, url.subpath)).into_response());
        }
        opened => opened?,
    };
    let media_type = mime_guess::from_path(&path).first_or_octet_stream();
    let response = Response::builder().header(CONTENT_TYPE, content_type(&media_type));
    let response = stream_file(file, &request.headers, response).await?;
    match Syntax::of(&response) {
        Some(syntax) if request.method == Method::GET => rewrite::apply(syntax, response, url.root).await,
        _ => Ok(response),
    }
}

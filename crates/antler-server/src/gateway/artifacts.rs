//! Serves a thread's files. The model may have written them, so a browser must never run one with this server's origin.

use std::io::{BufReader, Read, SeekFrom};
use std::time::UNIX_EPOCH;

use antler_gateway::{ArtifactEdit, Gateway, SavedArtifact, content_hash, encode_path};
use antler_sandbox::{FileError, FileErrorKind, OpenFile, Workspace};
use axum::Json;
use axum::body::Body;
use axum::http::{HeaderMap, HeaderName, StatusCode, header, response};
use axum::response::Response;
use mime_guess::mime::{self, Mime};
use serde::Deserialize;
use tokio::io::{AsyncReadExt, AsyncSeekExt};
use tokio_util::io::ReaderStream;
use zip::ZipArchive;
use zip::result::ZipResult;

use super::byte_range::byte_range;
use crate::api::routes::{Routes, routes};
use crate::auth::Scoped;
use crate::error::{ApiError, Result};
use crate::extract::{self, Flag, Path, Query};

const CHUNK_BYTES: usize = 256 << 10;
const MAX_ARCHIVE_BYTES: u64 = 128 << 20;
const MAX_MEMBER_BYTES: u64 = 16 << 20;
/// A header whose value changes whenever the file does. It is sent for every file, whereas the `ETag` is a hash that is
/// computed only for small files.
pub(crate) const VERSION_HEADER: HeaderName = HeaderName::from_static("x-file-version");

pub(super) fn routes() -> Routes {
    routes![get_artifact, edit_artifact]
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ArtifactQuery {
    download: Flag,
}

/// Get a file, by the path at which the agent sees it
#[utoipa::path(
    get, path = "/api/threads/{thread_id}/artifacts/{*path}", tag = "Files", params(("download" = Option<bool>, Query)),
    responses((status = OK, content_type = "*/*")),
)]
async fn get_artifact(
    Scoped(gateway): Scoped<Gateway>,
    Path((thread_id, path)): Path<(String, String)>,
    Query(query): Query<ArtifactQuery>,
    headers: HeaderMap,
) -> Result<Response> {
    let folder = gateway.thread_folder(&thread_id)?;
    let files = folder.files();
    let path = format!("/{path}");
    let response = file_headers(&path, query.download.0);
    let opened = files.open(&path).await;
    // A `.skill` file is a zip archive, so a path that continues past it names a member of the archive.
    if opened
        .as_ref()
        .is_err_and(|error| matches!(error.kind, FileErrorKind::NotFolder))
        && let Some((stem, member)) = path.split_once(".skill/")
    {
        let content = read_skill_member(files, &format!("{stem}.skill"), member).await?;
        let response = response.header(header::CACHE_CONTROL, "private, max-age=300");
        return response.body(content.into()).map_err(ApiError::internal);
    }
    stream(opened?, &headers, response).await
}

/// Save an edit of a text file in `outputs`
#[utoipa::path(
    put, path = "/api/threads/{thread_id}/artifacts/{*path}", tag = "Files", request_body = ArtifactEdit,
    responses((status = OK, body = SavedArtifact)),
)]
async fn edit_artifact(
    Scoped(gateway): Scoped<Gateway>,
    Path((thread_id, path)): Path<(String, String)>,
    extract::Body(edit): extract::Body<ArtifactEdit>,
) -> Result<Json<SavedArtifact>> {
    Ok(Json(gateway.edit_artifact(&thread_id, format!("/{path}"), edit).await?))
}

/// Starts a response with the headers that depend on the file's name.
fn file_headers(path: &str, download: bool) -> response::Builder {
    let media_type = mime_guess::from_path(path).first_or_octet_stream();
    let mut response = Response::builder()
        .header(header::CONTENT_TYPE, content_type(&media_type))
        .header(header::X_CONTENT_TYPE_OPTIONS, "nosniff");
    // Browsers show PDFs, audio and video in built-in viewers, which a CSP sandbox would disable.
    let has_viewer = media_type == mime::APPLICATION_PDF || matches!(media_type.type_(), mime::AUDIO | mime::VIDEO);
    // A type with a suffix such as `+xml` may be shown as a document, so it is always sandboxed.
    if !has_viewer || media_type.suffix().is_some() {
        response = response.header(header::CONTENT_SECURITY_POLICY, "sandbox");
    }
    if download {
        let name = encode_path(path.rsplit('/').next().unwrap_or(path));
        response = response.header(
            header::CONTENT_DISPOSITION,
            format!("attachment; filename*=UTF-8''{name}"),
        );
    }
    response
}

/// The `Content-Type` of a thread's file. Text is declared as UTF-8, so that a browser does not guess its encoding.
pub(crate) fn content_type(media_type: &Mime) -> String {
    if media_type.type_() == mime::TEXT {
        format!("{media_type}; charset=utf-8")
    } else {
        media_type.to_string()
    }
}

pub(crate) async fn stream(
    mut file: OpenFile,
    headers: &HeaderMap,
    mut response: response::Builder,
) -> Result<Response> {
    let hashing = tokio::task::spawn_blocking(move || content_hash(&mut file).map(|hash| (file, hash)));
    let (file, hash) = hashing.await.map_err(ApiError::internal)?.map_err(ApiError::internal)?;
    if let Some(hash) = hash {
        response = response.header(header::ETAG, format!("\"{hash}\""));
    }
    let size = file.size;
    let modified = file.modified.duration_since(UNIX_EPOCH).unwrap_or_default();
    // The response is marked `no-cache`, because the agent may rewrite the file at any time.
    let response = response
        .header(header::CACHE_CONTROL, "private, no-cache")
        .header(VERSION_HEADER, format!("{size}-{}", modified.as_nanos()))
        .header(header::ACCEPT_RANGES, "bytes");
    let requested_range = headers
        .get(header::RANGE)
        .and_then(|range| byte_range(range.to_str().ok()?, size));
    let (response, range) = match requested_range {
        None => (response, 0..size),
        Some(range) if range.is_empty() => {
            let response = response.status(StatusCode::RANGE_NOT_SATISFIABLE);
            (response.header(header::CONTENT_RANGE, format!("bytes */{size}")), 0..0)
        }
        Some(range) => {
            let served = format!("bytes {}-{}/{size}", range.start, range.end - 1);
            (
                response
                    .status(StatusCode::PARTIAL_CONTENT)
                    .header(header::CONTENT_RANGE, served),
                range,
            )
        }
    };
    let mut file = tokio::fs::File::from_std(file.file);
    file.seek(SeekFrom::Start(range.start))
        .await
        .map_err(ApiError::internal)?;
    let length = range.end - range.start;
    let body = Body::from_stream(ReaderStream::with_capacity(file.take(length), CHUNK_BYTES));
    response
        .header(header::CONTENT_LENGTH, length)
        .body(body)
        .map_err(ApiError::internal)
}

async fn read_skill_member(files: &Workspace, archive: &str, member: &str) -> Result<Vec<u8>> {
    let too_large = |path, limit| {
        ApiError::from(FileError {
            path,
            kind: FileErrorKind::TooLarge { limit },
        })
    };
    let file = files.open(archive).await?;
    if file.size > MAX_ARCHIVE_BYTES {
        return Err(too_large(archive.to_owned(), MAX_ARCHIVE_BYTES));
    }
    let wanted = member.to_owned();
    match tokio::task::spawn_blocking(move || unzip(file, &wanted))
        .await
        .map_err(ApiError::internal)?
    {
        Ok(Some(content)) if content.len() as u64 <= MAX_MEMBER_BYTES => Ok(content),
        Ok(Some(_)) => Err(too_large(format!("{archive}/{member}"), MAX_MEMBER_BYTES)),
        Ok(None) => Err(ApiError::not_found(format!("{archive} does not contain {member}"))),
        Err(error) => Err(ApiError::new(
            StatusCode::BAD_REQUEST,
            format!("{archive} cannot be unpacked: {error}"),
        )),
    }
}

/// Reads the least deeply nested member with this name. It reads one byte past the limit, so that the caller can detect
/// a member that is too large.
fn unzip(file: OpenFile, member: &str) -> ZipResult<Option<Vec<u8>>> {
    let mut archive = ZipArchive::new(BufReader::new(file.file))?;
    let names = archive.file_names().collect::<ZipResult<Vec<_>>>()?;
    let found = (names.iter().enumerate())
        .filter(|(_, name)| std::path::Path::new(&***name).ends_with(member) && !name.starts_with("__MACOSX/"))
        .min_by_key(|(_, name)| name.matches('/').count());
    let Some((index, _)) = found else { return Ok(None) };
    let mut content = Vec::new();
    archive
        .by_index(index)?
        .take(MAX_MEMBER_BYTES + 1)
        .read_to_end(&mut content)?;
    Ok(Some(content))
}

//! `POST /console/markdown`: renders a batch of texts, within limits on memory and on threads.

use std::sync::Arc;

use antler_protocol::Owner;
use axum::http::StatusCode;
use axum::routing::{MethodRouter, post};
use axum::{Extension, Json};
use serde::{Deserialize, Serialize};

use super::{markdown, parse};
use crate::App;
use crate::error::{ApiError, Result};
use crate::extract::Body;
use crate::fair_semaphore::FairSemaphore;

/// Limits the total size of a batch, because the parser's tree can take a hundred times as much memory as its text. The
/// largest batch that the console sends is within this limit.
const MAX_MARKDOWN_MIB: usize = 4;
/// The HTML has its own limit, because each reference link repeats its target URL, so small texts can produce far more
/// HTML.
const MAX_HTML_MIB: usize = 32;
const MAX_CONCURRENT_BATCHES_PER_OWNER: usize = 1;

#[derive(Deserialize)]
struct Texts {
    texts: Vec<String>,
}

#[derive(Default, Serialize)]
struct Rendered {
    texts: Vec<String>,
    /// For each text, where its last block starts, in UTF-16 code units as JavaScript counts them.
    last_block_starts: Vec<usize>,
}

pub(super) fn route() -> MethodRouter<App> {
    let renderers = Arc::new(FairSemaphore::new(MAX_CONCURRENT_BATCHES_PER_OWNER));
    post(async move |Extension(owner), Body(batch)| render(&renderers, &owner, batch).await)
}

async fn render(renderers: &FairSemaphore, owner: &Owner, Texts { texts }: Texts) -> Result<Json<Rendered>> {
    if texts.iter().map(String::len).sum::<usize>() > MAX_MARKDOWN_MIB << 20 {
        return Err(too_large("The texts are", MAX_MARKDOWN_MIB));
    }
    let permit = renderers.acquire(owner, 1).await?;
    let rendering = tokio::task::spawn_blocking(move || {
        // The thread holds the permit, because it keeps working if the client disconnects.
        let _permit = permit;
        render_all(&texts)
    });
    Ok(Json(rendering.await.map_err(ApiError::internal)??))
}

fn render_all(texts: &[String]) -> Result<Rendered> {
    let mut rendered = Rendered::default();
    let mut total_bytes = 0;
    for text in texts {
        let html = markdown::to_html(text);
        total_bytes += html.len();
        if total_bytes > MAX_HTML_MIB << 20 {
            return Err(too_large("The rendered HTML is", MAX_HTML_MIB));
        }
        rendered.texts.push(html);
        let before_last_block = &text[..parse::last_block_start(text)];
        rendered
            .last_block_starts
            .push(before_last_block.encode_utf16().count());
    }
    Ok(rendered)
}

fn too_large(subject: &str, limit_mib: usize) -> ApiError {
    ApiError::new(
        StatusCode::PAYLOAD_TOO_LARGE,
        format!("{subject} larger than {limit_mib} MiB"),
    )
}

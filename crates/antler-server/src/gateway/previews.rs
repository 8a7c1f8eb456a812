//! Creates the URL of a preview for a thread's owner. [`crate::preview`] serves that URL.

use antler_accounts::{Preview, PreviewTarget, Token};
use antler_gateway::{Gateway, encode_path};
use antler_protocol::{Owner, ThreadId};
use antler_runtime::Runtime;
use axum::extract::State;
use axum::{Extension, Json};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::api::routes::{Routes, routes};
use crate::auth::Scoped;
use crate::error::{ApiError, Result};
use crate::extract::{Body, Path};
use crate::{App, preview};

pub(super) fn routes() -> Routes {
    routes![create_preview]
}

#[derive(Deserialize, ToSchema)]
struct PreviewRequest {
    /// An HTML file, by the path at which the agent sees it.
    path: Option<String>,
    /// Instead of `path`: a port on which one of the thread's commands listens.
    port: Option<u16>,
    /// An earlier token for the same preview, to renew. If it has expired, the response has a new token.
    token: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct PreviewLink {
    /// A path on this server, for an `<iframe>`. It needs no other credentials.
    url: String,
    token: String,
}

/// Get a URL that shows an HTML file or a background server for ten minutes
#[utoipa::path(
    post, path = "/api/threads/{thread_id}/previews", tag = "Files", request_body = PreviewRequest,
    responses((status = OK, body = PreviewLink)),
)]
async fn create_preview(
    State(app): State<App>,
    Extension(owner): Extension<Owner>,
    Scoped(runtime): Scoped<Runtime>,
    Scoped(gateway): Scoped<Gateway>,
    Path(thread_id): Path<ThreadId>,
    Body(request): Body<PreviewRequest>,
) -> Result<Json<PreviewLink>> {
    runtime.threads().get(thread_id).await?;
    let (target, first_page) = match (&request.path, request.port) {
        (Some(path), None) if path.starts_with('/') => {
            let folder = gateway.thread_folder(&thread_id.to_string())?;
            folder.files().open(path).await?;
            let (parent, _) = path.rsplit_once('/').unwrap_or_default();
            (PreviewTarget::Folder(parent.to_owned()), path.as_str())
        }
        (None, Some(port)) => (PreviewTarget::Port(port), "/"),
        _ => return Err(ApiError::invalid("path: give either an absolute `path` or a `port`")),
    };
    let preview = Preview {
        owner,
        thread_id,
        target,
    };
    let previous = request.token.as_deref().map(Token::from_client);
    let token = app.accounts().previews().issue(&preview, previous).await?;
    Ok(Json(PreviewLink {
        url: format!("{}{}{}", preview::PREFIX, token.expose(), encode_path(first_page)),
        token: token.expose().to_owned(),
    }))
}

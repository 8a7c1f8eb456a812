//! Previews: a page that the agent wrote, or a server that it started, running in a frame of the console.
//!
//! A preview's URLs all start with its root, `/console/previews/TOKEN`. The token is the only credential: these routes
//! ignore API keys and cookies, and accept any `Origin`, because a preview's origin is `null`. [`isolation`] blocks the
//! page's access to everything outside its root, and [`rewrite`] adapts a page that expects to be served at `/`.

mod files;
mod isolation;
mod port;
mod rewrite;

use antler_accounts::{PreviewTarget, Token};
use antler_gateway::Gateway;
use axum::Router;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use tower_http::cors::CorsLayer;

pub(crate) use self::isolation::policy_source;
use crate::App;
use crate::error::{ApiError, Result};
use crate::gateway::VERSION_HEADER;

pub(crate) const PREFIX: &str = "/console/previews/";

pub(crate) fn routes() -> Router<App> {
    Router::new()
        .route("/console/previews/{token}/", any(serve))
        .route("/console/previews/{token}/{*path}", any(serve))
        .layer(CorsLayer::very_permissive().expose_headers([VERSION_HEADER]))
}

/// The path of a request to a preview, split into its parts. The parts are still percent-encoded.
struct PreviewPath<'a> {
    token: &'a str,
    /// The prefix and the token, without a slash at the end.
    root: &'a str,
    /// The rest of the path after the root. It starts with a slash.
    subpath: &'a str,
}

impl<'a> PreviewPath<'a> {
    fn parse(path: &'a str) -> Option<Self> {
        let (token, _) = path.strip_prefix(PREFIX)?.split_once('/')?;
        let (root, subpath) = path.split_at(PREFIX.len() + token.len());
        Some(Self { token, root, subpath })
    }
}

async fn serve(State(app): State<App>, request: Request) -> Result<Response> {
    let uri = request.uri().clone();
    let path = PreviewPath::parse(uri.path()).ok_or_else(preview_not_found)?;
    let preview = app.accounts().previews().find(&Token::from_client(path.token)).await?;
    let preview = preview.ok_or_else(preview_not_found)?;
    if isolation::is_outside_frame(request.headers()) {
        return Err(ApiError::new(
            StatusCode::FORBIDDEN,
            "A preview opens only in the console",
        ));
    }
    let isolating_headers = isolation::headers(request.headers(), path.root)?;
    let gateway = Gateway::from(app.for_owner(preview.owner));
    let workspace = gateway.thread_folder(&preview.thread_id.to_string())?.files().clone();
    let result = match preview.target {
        PreviewTarget::Folder(folder) => files::serve(&workspace, &folder, &path, request).await,
        PreviewTarget::Port(port) => port::forward(&workspace.shell(), port, &path, request).await,
    };
    // An error is shown in the frame, so it is plain text.
    let response = result.unwrap_or_else(|error| (error.status(), error.detail().to_owned()).into_response());
    Ok((isolating_headers, response).into_response())
}

fn preview_not_found() -> ApiError {
    ApiError::not_found("There is no such preview, or it has expired")
}

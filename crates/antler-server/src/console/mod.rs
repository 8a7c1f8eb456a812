//! The web console: static files embedded in the binary, and the Markdown renderer that they call.
//!
//! For everything else the pages are a client of the public API.

mod formulas;
mod graphs;
mod highlight;
mod languages;
mod markdown;
mod mathml;
mod parse;
mod render;

use axum::Router;
use axum::http::header::{
    ACCEPT, CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderMap, HeaderName};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use include_dir::{Dir, include_dir};

use crate::error::{ApiError, Result};
use crate::extract::Path;
use crate::{App, preview};

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/src/console/web");

const HOME: &str = "/console/";
const INDEX_PAGE: &str = "index.html";

/// The console's Content-Security-Policy. Only the console's own files load and run, and only the `markdown` Trusted
/// Types policy may turn text into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types markdown";

pub(crate) fn routes() -> Router<App> {
    Router::new()
        .route("/console", get(async || Redirect::temporary(HOME)))
        .route(
            "/console/",
            get(async |request_headers: HeaderMap| file(INDEX_PAGE, &request_headers)),
        )
        .route("/console/{*path}", get(page_or_file))
        .route("/console/graphs", get(graphs::list_hosted))
        .route("/console/markdown", render::route())
}

/// Redirects a browser to the console. Other clients do not accept HTML, and get `None`.
pub(crate) fn redirect_browser(headers: &HeaderMap) -> Option<Redirect> {
    let accept = headers.get(ACCEPT)?.to_str().ok()?;
    accept.contains("text/html").then(|| Redirect::temporary(HOME))
}

/// A path without an extension is a client-side route, such as a thread, so it gets the index page.
async fn page_or_file(Path(path): Path<String>, request_headers: HeaderMap) -> Result<Response> {
    file(if path.contains('.') { &path } else { INDEX_PAGE }, &request_headers)
}

fn file(path: &str, request_headers: &HeaderMap) -> Result<Response> {
    let file = FILES
        .get_file(path)
        .ok_or_else(|| ApiError::not_found(format!("The console has no file `{path}`")))?;
    let content_type = format!("{}; charset=utf-8", mime_guess::from_path(path).first_or_text_plain());
    // `frame-src` also limits the URLs that a preview can navigate its own frame to.
    let frames = preview::policy_source(request_headers, preview::PREFIX);
    let policy = format!("{POLICY}; frame-src {}", frames.as_deref().unwrap_or("'none'"));
    let headers: [(HeaderName, &str); 5] = [
        (CONTENT_TYPE, &content_type),
        (CONTENT_SECURITY_POLICY, &policy),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "no-referrer"),
        // After an upgrade, a browser must not mix cached modules with new ones.
        (CACHE_CONTROL, "no-cache"),
    ];
    Ok((headers, file.contents()).into_response())
}

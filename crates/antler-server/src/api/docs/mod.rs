//! Serves `/openapi.json`, and Swagger UI at `/docs`. All files are embedded in the binary.

mod document;

use std::sync::{Arc, LazyLock};

use antler_protocol::json;
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::get;
use bytes::Bytes;
use utoipa_swagger_ui::Config;

use super::Routes;
use crate::error::{ApiError, Result};
use crate::extract::Path;

/// The page's Content-Security-Policy: it loads nothing from other hosts, and no other page may frame it.
const PAGE_POLICY: &str = "default-src 'self' 'unsafe-inline' data:; frame-ancestors 'none'";
/// The files of Swagger UI that the page uses.
const ASSETS: [&str; 3] = ["swagger-ui-bundle.js", "swagger-ui.css", "favicon-32x32.png"];

pub(super) fn routes() -> Routes {
    // The document is built on first use, because most servers are never asked for it.
    let document = Arc::new(LazyLock::new(|| {
        Bytes::from(json::to_text(&document::build(
            super::routes()
                .merge(crate::auth::routes())
                .merge(crate::gateway::routes()),
        )))
    }));
    Routes::default()
        .undocumented(
            "/openapi.json",
            get(async move || ([(CONTENT_TYPE, "application/json")], Bytes::clone(&document))),
        )
        .undocumented(
            "/docs",
            get(async || {
                (
                    [(CONTENT_SECURITY_POLICY, PAGE_POLICY)],
                    Html(include_str!("index.html")),
                )
            }),
        )
        .undocumented("/docs/", get(async || Redirect::temporary("../docs")))
        .undocumented("/docs/{asset}", get(get_asset))
}

async fn get_asset(Path(name): Path<String>) -> Result<Response> {
    let file = utoipa_swagger_ui::serve(&name, Arc::new(Config::default())).map_err(ApiError::internal)?;
    match file {
        Some(file) if ASSETS.contains(&name.as_str()) => {
            Ok(([(CONTENT_TYPE, file.content_type)], file.bytes).into_response())
        }
        _ => Err(ApiError::not_found(format!("The docs have no file `{name}`"))),
    }
}

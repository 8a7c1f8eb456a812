//! Jina's Reader, which renders a page in a browser and gives its HTML.

use std::time::Duration;

use antler_convert::Page;
use serde_json::json;
use url::Url;

use super::api::{Api, send};
use super::error::Result;
use crate::user_converter::UserConverter;

const DEFAULT_BASE_URL: &str = "https://r.jina.ai";
/// The configured timeout is how long Reader waits for the page. Reader gets this much extra time to respond.
pub(super) const RESPONSE_GRACE_PERIOD: Duration = Duration::from_secs(20);

pub(super) async fn fetch(api: &Api, converter: &UserConverter, url: &Url) -> Result<Page> {
    let load_seconds = api.config.timeout.as_secs().max(1);
    let request = api
        .post(DEFAULT_BASE_URL, "/")
        .await?
        .header("X-Return-Format", "html")
        .header("X-Timeout", load_seconds);
    let html = send(request.json(&json!({"url": url.as_str()}))).await?.text();
    Ok(converter.web_page(url, &html, api.total_timeout()).await?)
}

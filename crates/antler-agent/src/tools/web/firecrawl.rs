//! Firecrawl's search and scrape APIs, version 2.

use antler_convert::Page;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;

use super::api::{Api, send};
use super::error::{Result, WebError};
use super::search::{Hit, Query};

const DEFAULT_BASE_URL: &str = "https://api.firecrawl.dev";

#[derive(Deserialize)]
struct Envelope<T> {
    success: bool,
    data: Option<T>,
    error: Option<String>,
}

#[derive(Deserialize)]
struct Found {
    #[serde(default)]
    web: Vec<Hit>,
}

#[derive(Deserialize)]
struct Scraped {
    markdown: Option<String>,
    /// The page's meta tags, each a string or a list of strings, and its `statusCode`.
    #[serde(default)]
    metadata: Value,
}

pub(super) async fn search(api: &Api, query: &Query<'_>) -> Result<Vec<Hit>> {
    Ok(
        call::<Found>(api, "/v2/search", json!({"query": query.text, "limit": query.count}))
            .await?
            .web,
    )
}

pub(super) async fn fetch(api: &Api, url: &Url) -> Result<Page> {
    let body = json!({"url": url.as_str(), "formats": ["markdown"]});
    let Scraped { markdown, metadata } = call(api, "/v2/scrape", body).await?;
    if let Some(status @ 400..) = metadata["statusCode"].as_u64() {
        return Err(WebError::Failed(format!("the page answered {status}")));
    }
    let title = metadata["title"].as_str().or(metadata["title"][0].as_str());
    Ok(Page::new(title.unwrap_or_default(), &markdown.unwrap_or_default()))
}

async fn call<T: DeserializeOwned>(api: &Api, path: &str, body: Value) -> Result<T> {
    let request = api.post(DEFAULT_BASE_URL, path).await?.json(&body);
    let Envelope { success, data, error } = send(request).await?.json()?;
    let reason = error.as_deref().unwrap_or("it gave no reason");
    match data {
        Some(data) if success => Ok(data),
        _ => Err(WebError::Failed(format!("Firecrawl failed: {reason}"))),
    }
}

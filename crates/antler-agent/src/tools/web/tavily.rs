//! Tavily's search and extract APIs.

use antler_convert::Page;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::api::{Api, send};
use super::error::{Result, WebError};
use super::search::{Hit, Query};

const DEFAULT_BASE_URL: &str = "https://api.tavily.com";

#[derive(Deserialize)]
struct Found {
    results: Vec<Hit>,
}

#[derive(Deserialize)]
struct Extracted {
    results: Vec<Content>,
    #[serde(default)]
    failed_results: Vec<Failure>,
}

#[derive(Deserialize)]
struct Content {
    title: Option<String>,
    raw_content: Option<String>,
}

#[derive(Deserialize)]
struct Failure {
    error: String,
}

pub(super) async fn search(api: &Api, query: &Query<'_>) -> Result<Vec<Hit>> {
    let request = api
        .post(DEFAULT_BASE_URL, "/search")
        .await?
        .json(&json!({"query": query.text, "max_results": query.count}));
    Ok(send(request).await?.json::<Found>()?.results)
}

pub(super) async fn fetch(api: &Api, url: &Url) -> Result<Page> {
    let request = api
        .post(DEFAULT_BASE_URL, "/extract")
        .await?
        .json(&json!({"urls": [url.as_str()]}));
    let Extracted {
        mut results,
        failed_results,
    } = send(request).await?.json()?;
    let Some(Content { title, raw_content }) = results.pop() else {
        let reason = failed_results
            .first()
            .map_or("it gave no reason", |failure| &failure.error);
        return Err(WebError::Failed(format!("Tavily could not read the page: {reason}")));
    };
    Ok(Page::new(&title.unwrap_or_default(), &raw_content.unwrap_or_default()))
}

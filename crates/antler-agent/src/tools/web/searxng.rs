//! The search API of a SearXNG instance.

use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::Value;

use super::api::{Api, send};
use super::error::{Result, WebError};
use super::search::{Hit, Query};

/// The same default as in DeerFlow.
const DEFAULT_BASE_URL: &str = "http://localhost:8088";

#[derive(Deserialize)]
struct Found {
    results: Vec<Match>,
    #[serde(default)]
    unresponsive_engines: Vec<Value>,
}

/// One result. It cannot be parsed as a [`Hit`], because some engines return both `description` and `content`.
/// Both are aliases of `Hit::snippet`, so serde would report a duplicate field.
#[derive(Deserialize)]
struct Match {
    title: Option<String>,
    url: Option<String>,
    content: Option<String>,
}

pub(super) async fn search(api: &Api, query: &Query<'_>) -> Result<Vec<Hit>> {
    let request = api
        .request(Method::GET, DEFAULT_BASE_URL, "/search")
        .await?
        .query(&[("q", query.text), ("format", "json")]);
    let Found {
        results,
        unresponsive_engines,
    } = match send(request).await {
        Err(WebError::HttpStatus {
            status: StatusCode::FORBIDDEN,
            ..
        }) => {
            return Err(WebError::failed(
                "SearXNG answered 403; its settings.yml must list json under search.formats",
            ));
        }
        reply => reply?.json()?,
    };
    if results.is_empty() && !unresponsive_engines.is_empty() {
        let engines = Value::from(unresponsive_engines);
        return Err(WebError::Failed(format!(
            "SearXNG found nothing, and these engines failed: {engines}"
        )));
    }
    Ok(results
        .into_iter()
        .map(|Match { title, url, content }| Hit {
            title,
            url,
            snippet: content,
        })
        .collect())
}

//! Reads threads, assistants and store items from another server's API.

use std::collections::HashSet;
use std::time::Duration;

use antler_net::{Clients, error_chain};
use antler_protocol::text::head;
use anyhow::{Context, Result, anyhow, bail};
use reqwest::header::HeaderMap;
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};
use url::Url;

/// Pages are small, because a page of threads includes all their messages.
const PAGE_SIZE: usize = 50;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_DETAIL_CHARS: usize = 200;

pub(super) struct Source {
    http: reqwest::Client,
    base: Url,
    headers: HeaderMap,
}

impl Source {
    pub(super) async fn new(base: Url, headers: HeaderMap) -> Result<Self> {
        Ok(Self {
            http: Clients::default().for_url(&base).await?.clone(),
            base,
            headers,
        })
    }

    /// Every thread, without its `values`.
    pub(super) async fn threads(&self) -> Result<Vec<Value>> {
        let query = json!({"sort_by": "created_at", "sort_order": "asc"});
        let threads = self.search("threads/search", query, &["thread_id"]).await?;
        threads.context(
            "there is no LangGraph API at this address; for DeerFlow, use the address that ends in /api/langgraph",
        )
    }

    /// Returns every assistant, or `None` if the server has no route for them.
    pub(super) async fn assistants(&self) -> Result<Option<Vec<Value>>> {
        self.search("assistants/search", json!({}), &["assistant_id"]).await
    }

    /// Returns every store item, or `None` if the server has no store.
    pub(super) async fn items(&self) -> Result<Option<Vec<Value>>> {
        let query = json!({"namespace_prefix": [], "refresh_ttl": false});
        self.search("store/items/search", query, &["namespace", "key"]).await
    }

    /// Returns a thread's state. A thread whose graph is no longer served has no state, so the thread itself is
    /// returned, which still has its last `values`.
    pub(super) async fn state(&self, thread_id: &str) -> Result<Value> {
        match self
            .send(Method::GET, &format!("threads/{thread_id}/state"), None)
            .await?
        {
            Some(state) => Ok(state),
            None => self
                .send(Method::GET, &format!("threads/{thread_id}"), None)
                .await?
                .context("the thread no longer exists on the source server"),
        }
    }

    /// Fetches pages until one has no new entry, because a server may return fewer than the limit, or ignore the
    /// offset.
    async fn search(&self, route: &str, mut query: Value, id_fields: &[&str]) -> Result<Option<Vec<Value>>> {
        let mut found = Vec::new();
        let mut seen = HashSet::new();
        let mut offset = 0;
        loop {
            query["limit"] = PAGE_SIZE.into();
            query["offset"] = offset.into();
            let Some(mut reply) = self.send(Method::POST, route, Some(&query)).await? else {
                return if offset == 0 {
                    Ok(None)
                } else {
                    bail!("/{route} returned its first page, but not a later one")
                };
            };
            // The store wraps its list in `items`, and the other routes return a bare list.
            let Value::Array(page) = reply.get_mut("items").map(Value::take).unwrap_or(reply) else {
                bail!("/{route} did not return a list");
            };
            offset += page.len();
            let count_before_page = found.len();
            for mut entry in page {
                entry
                    .as_object_mut()
                    .with_context(|| format!("/{route} returned a list item that is not an object"))?
                    .remove("values");
                let id = Vec::from_iter(id_fields.iter().map(|key| entry[key].to_string()));
                if seen.insert(id) {
                    found.push(entry);
                }
            }
            if found.len() == count_before_page {
                return Ok(Some(found));
            }
        }
    }

    /// Sends a request, and returns the JSON response, or `None` if there is no such route or object.
    async fn send(&self, method: Method, route: &str, body: Option<&Value>) -> Result<Option<Value>> {
        let mut url = self.base.clone();
        url.set_path(&format!("{}/{route}", self.base.path().trim_end_matches('/')));
        let request = self
            .http
            .request(method, url)
            .headers(self.headers.clone())
            .timeout(REQUEST_TIMEOUT);
        // The URL is left out of the error, because it may contain a password.
        let unreachable =
            |error: reqwest::Error| anyhow!("the server cannot be read: {}", error_chain(&error.without_url()));
        let request = match body {
            Some(body) => request.json(body),
            None => request,
        };
        let response = request.send().await.map_err(unreachable)?;
        let status = response.status();
        let text = response.text().await.map_err(unreachable)?;
        let detail = head(text.trim(), MAX_DETAIL_CHARS);
        match status {
            StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED | StatusCode::NOT_IMPLEMENTED => Ok(None),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                bail!("/{route} answered {status}: {detail}; give a key with --header 'X-Api-Key: KEY'")
            }
            _ if !status.is_success() => bail!("/{route} answered {status}: {detail}"),
            _ => serde_json::from_str(&text)
                .map(Some)
                .with_context(|| format!("/{route} did not return JSON")),
        }
    }
}

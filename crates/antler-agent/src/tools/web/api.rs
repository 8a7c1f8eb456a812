//! Sends requests to the vendor that a web tool is configured with.

use std::sync::Arc;
use std::time::Duration;

use antler_config::{FetchVendor, Secret, WebTool, WebToolConfig};
use antler_protocol::text;
use reqwest::{Method, RequestBuilder};
use url::Url;

use super::Web;
use super::error::{Result, WebError};
use super::jina;
use super::reply::Reply;

const MAX_ERROR_CHARS: usize = 500;

pub(super) struct Api {
    pub(super) config: WebToolConfig,
    pub(super) web: Arc<Web>,
}

impl Api {
    /// Runs `work` within the tool's timeout, and turns its error into a message for the model.
    pub(super) async fn run_tool<T>(&self, work: impl Future<Output = Result<T>>) -> std::result::Result<T, String> {
        self.with_timeout(work).await.map_err(|error| {
            let message = self.redact(&error);
            // A DuckDuckGo tool advises switching vendor after any failed request, because DuckDuckGo may refuse a
            // client just by dropping or stalling the connection.
            match self.config.tool.vendor_switch_advice() {
                Some(advice) if !matches!(error, WebError::InvalidArgument(_)) => {
                    format!("{message}. Tell the user: {advice}")
                }
                _ => message,
            }
        })
    }

    pub(super) async fn with_timeout<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let timeout = self.total_timeout();
        tokio::time::timeout(timeout, work)
            .await
            .unwrap_or(Err(WebError::TimedOut(timeout)))
    }

    /// The error's message, shortened and without secrets, because vendors and proxies echo keys.
    pub(super) fn redact(&self, error: &WebError) -> String {
        text::head_without_secrets(error.to_string().trim(), self.secrets(), MAX_ERROR_CHARS)
    }

    pub(super) fn total_timeout(&self) -> Duration {
        match self.config.tool {
            WebTool::Fetch(FetchVendor::Jina) => self.config.timeout + jina::RESPONSE_GRACE_PERIOD,
            _ => self.config.timeout,
        }
    }

    pub(super) fn key(&self) -> Option<&str> {
        self.config.api_key.as_ref().map(Secret::expose)
    }

    /// A request for `path` under the configured base URL, or else under `default_base_url`.
    pub(super) async fn request(&self, method: Method, default_base_url: &str, path: &str) -> Result<RequestBuilder> {
        if let Some(advice) = self.config.missing_key_advice() {
            return Err(WebError::Failed(advice));
        }
        let mut url = match &self.config.base_url {
            Some(base_url) => base_url.clone(),
            None => Url::parse(default_base_url).map_err(WebError::failed)?,
        };
        url.set_path(&format!("{}{path}", url.path().trim_end_matches('/')));
        Ok(self.web.vendors.for_url(&url).await?.request(method, url))
    }

    /// A POST request with the API key as its bearer token, if there is a key.
    pub(super) async fn post(&self, default_base_url: &str, path: &str) -> Result<RequestBuilder> {
        let request = self.request(Method::POST, default_base_url, path).await?;
        Ok(match self.key() {
            Some(key) => request.bearer_auth(key),
            None => request,
        })
    }

    fn secrets(&self) -> impl Iterator<Item = &str> {
        let urls = self.config.base_url.iter().chain(&self.config.proxy);
        let in_url = urls.flat_map(|url| url.password().into_iter().chain(url.query()));
        self.key().into_iter().chain(in_url).filter(|secret| !secret.is_empty())
    }
}

/// Sends the request, and turns an unsuccessful status into an error.
pub(super) async fn send(request: RequestBuilder) -> Result<Reply> {
    let reply = Reply::read(request.send().await?).await?;
    if reply.status.is_success() {
        return Ok(reply);
    }
    Err(WebError::HttpStatus {
        explanation: reply.text(),
        host: reply.host,
        status: reply.status,
    })
}

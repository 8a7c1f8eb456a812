//! The HTTP+SSE transport of protocol 2024-11-05, which rmcp has dropped and many servers still speak.
//!
//! One long response carries all messages from the server. Its first event names the URL to post messages to.

use std::collections::HashMap;

use futures::{StreamExt, TryStreamExt};
use reqwest::Url;
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::streamable_http_client::StreamableHttpClient;

use super::error::Failure;
use super::remote::{Events, HttpError, Remote};

pub(super) struct LegacySse {
    remote: Remote,
    post_url: Url,
    events: Events,
}

impl LegacySse {
    pub(super) async fn open(remote: Remote, url: &Url) -> Result<Self, Failure> {
        let opened = remote
            .get_stream(url.as_str().into(), None, None, None, HashMap::new())
            .await;
        let mut events = opened.map_err(|error| Failure::of(&error))?;
        while let Some(event) = events.try_next().await.map_err(|error| Failure::of(&error))? {
            if event.event.as_deref() == Some("endpoint") {
                let post_url = url.join(event.data.unwrap_or_default().trim()).ok();
                // A URL on another origin is refused, because it would receive our credentials.
                let post_url = post_url.filter(|post_url| post_url.origin() == url.origin());
                let post_url = post_url.ok_or_else(|| Failure("it named an endpoint outside its own origin".into()))?;
                return Ok(Self {
                    remote,
                    post_url,
                    events,
                });
            }
        }
        Err(Failure(
            "its event stream ended before it sent an endpoint; if the server uses streamable HTTP, set its `type` to `http`".into(),
        ))
    }
}

impl Transport<RoleClient> for LegacySse {
    type Error = HttpError;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = Result<(), HttpError>> + Send + 'static {
        let remote = self.remote.clone();
        let post_url = self.post_url.clone();
        async move { remote.post(&post_url, &message).await }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let event = self.events.next().await?;
            let event = event
                .inspect_err(|error| tracing::debug!(%error, "an MCP server's stream broke"))
                .ok()?;
            if let (None | Some("message"), Some(data)) = (event.event.as_deref(), event.data) {
                match serde_json::from_str(&data) {
                    Ok(message) => return Some(message),
                    Err(error) => tracing::warn!(%error, "an MCP server sent an event that is not a JSON-RPC message"),
                }
            }
        }
    }

    async fn close(&mut self) -> Result<(), HttpError> {
        Ok(())
    }
}

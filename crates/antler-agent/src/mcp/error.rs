//! Error messages about an MCP server, with its secrets removed.

use std::error::Error;

use antler_config::{McpServer, McpTransport, Secret};
use antler_net::error_chain;
use antler_protocol::text::head_without_secrets;
use rmcp::ServiceError;
use rmcp::service::ClientInitializeError;
use rmcp::transport::streamable_http_client::StreamableHttpError;

/// Shorter values, such as `true`, are settings rather than secrets. Redacting them would garble every message.
const MIN_SECRET_BYTES: usize = 6;
const MAX_CHARS: usize = 2000;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Failure(pub(super) String);

impl Failure {
    pub(super) fn of(error: &(dyn Error + 'static)) -> Self {
        // These errors are unwrapped, because rmcp adds its own type names to a transport error's message, and leaves
        // reqwest's error out of the `source` chain.
        if let Some(ServiceError::TransportSend(inner)) = error.downcast_ref() {
            return Self::of(&*inner.error);
        }
        if let Some(ClientInitializeError::TransportError { error: inner, .. }) = error.downcast_ref() {
            return Self::of(&*inner.error);
        }
        if let Some(StreamableHttpError::<reqwest::Error>::Client(inner)) = error.downcast_ref() {
            return Self::of(inner);
        }
        Self(error_chain(error))
    }

    /// Returns the message with the secrets in `config` removed. Programs print their environment when they crash, and
    /// HTTP errors repeat the URL.
    pub(super) fn without_secrets(self, config: &McpServer) -> String {
        let secrets = secrets(config)
            .into_iter()
            .filter(|secret| secret.len() >= MIN_SECRET_BYTES);
        head_without_secrets(&self.0, secrets, MAX_CHARS)
    }
}

fn secrets(config: &McpServer) -> Vec<&str> {
    match &config.transport {
        Ok(McpTransport::Stdio(command)) => {
            // Arguments can hold secrets too, as in `--key=${KEY}`.
            let argument_values = command
                .args
                .iter()
                .filter_map(|arg| arg.rsplit('=').next())
                .filter(|arg| may_be_secret(arg));
            command
                .env
                .values()
                .map(Secret::expose)
                .chain(argument_values)
                .collect()
        }
        Ok(McpTransport::Http(endpoint) | McpTransport::Sse(endpoint)) => {
            // A header's secret is its last word, because a server may echo just the `abc` of `Bearer abc`.
            let headers = endpoint
                .headers
                .values()
                .filter_map(|value| value.expose().split(' ').next_back());
            let oauth = endpoint.oauth.iter().flat_map(|oauth| {
                let form = oauth.form.iter().filter(|(name, _)| *name != "grant_type");
                form.map(|(_, value)| value.expose()).chain([oauth.token_url.as_str()])
            });
            headers
                .chain(oauth)
                .chain([endpoint.url.as_str()])
                .chain(endpoint.url.query())
                .collect()
        }
        Err(_) => Vec::new(),
    }
}

/// Whether a command's argument may be a secret. Paths, package names and options are not redacted, because the user
/// needs to see them to understand most failures.
fn may_be_secret(argument: &str) -> bool {
    let is_url = argument.contains("://");
    let is_token = argument.len() >= 16 && argument.contains(char::is_numeric) && !argument.contains(['/', ' ']);
    is_url || is_token
}

//! Fetches and caches OAuth access tokens, with the `client_credentials` or `refresh_token` grant.

use std::time::Duration;

use antler_config::{McpOauth, Secret};
use reqwest::Client;
use reqwest::header::{ACCEPT, HeaderValue};
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::error::Failure;

const TOKEN_REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const DEFAULT_LIFETIME: Duration = Duration::from_secs(3600);

pub(super) struct Tokens {
    http: Client,
    /// The lock is held during a token request, so that concurrent calls share one renewal.
    state: Mutex<State>,
}

struct State {
    /// Holds the newest refresh token, since issuers may replace it with each use.
    config: McpOauth,
    token: Option<Token>,
}

struct Token {
    header: HeaderValue,
    issued: Instant,
    valid_for: Duration,
}

impl Tokens {
    pub(super) fn new(config: McpOauth, http: Client) -> Self {
        Self {
            http,
            state: Mutex::new(State { config, token: None }),
        }
    }

    /// Returns an `Authorization` header. A token that the server has `refused` is renewed even if it has not expired.
    pub(super) async fn header(&self, refused: Option<&HeaderValue>) -> Result<HeaderValue, Failure> {
        let mut state = self.state.lock().await;
        let is_valid = |token: &&Token| token.issued.elapsed() < token.valid_for && Some(&token.header) != refused;
        if let Some(token) = state.token.as_ref().filter(is_valid) {
            return Ok(token.header.clone());
        }
        let token = self
            .fetch(&mut state.config)
            .await
            .map_err(|reason| Failure(format!("no OAuth token: {reason}")))?;
        Ok(state.token.insert(token).header.clone())
    }

    async fn fetch(&self, config: &mut McpOauth) -> Result<Token, Failure> {
        let mut form = config.form.clone();
        let mut request = self
            .http
            .post(config.token_url.clone())
            .header(ACCEPT, "application/json");
        if config.uses_basic_auth {
            // RFC 6749, section 2.3.1: both parts are form-encoded before they are joined.
            let mut take_encoded = |name: &str| {
                let value = form.remove(name);
                let text = value.as_ref().map_or("", Secret::expose);
                String::from_iter(url::form_urlencoded::byte_serialize(text.as_bytes()))
            };
            let id = take_encoded("client_id");
            let secret = take_encoded("client_secret");
            request = request.basic_auth(id, Some(secret));
        }
        let request = request.form(&Vec::from_iter(form.iter().map(|(name, value)| (name, value.expose()))));
        let issued = Instant::now();
        let response = request
            .timeout(TOKEN_REQUEST_TIMEOUT)
            .send()
            .await
            .map_err(|error| Failure::of(&error))?;
        let status = response.status();
        let reply = response.json::<Value>().await;
        let reply = match reply {
            Ok(reply) if status.is_success() => reply,
            Err(error) if status.is_success() => return Err(Failure::of(&error)),
            error_reply => {
                let code = error_reply
                    .ok()
                    .and_then(|reply| Some(format!(" ({})", reply["error"].as_str()?)));
                return Err(Failure(format!(
                    "the issuer answered {status}{}",
                    code.unwrap_or_default()
                )));
            }
        };
        if let (Some(old), Some(new)) = (config.form.get_mut("refresh_token"), reply["refresh_token"].as_str()) {
            *old = Secret::new(new);
        }
        Token::read(&reply, config, issued)
    }
}

impl Token {
    fn read(reply: &Value, config: &McpOauth, issued: Instant) -> Result<Self, Failure> {
        let unusable = || Failure(format!("the issuer's reply has no usable `{}`", config.token_field));
        let token = reply[&config.token_field].as_str().ok_or_else(unusable)?;
        let token_type = match reply[&config.token_type_field]
            .as_str()
            .unwrap_or(&config.default_token_type)
        {
            // Issuers write the token type in any letter case, but many servers accept only `Bearer`.
            token_type if token_type.eq_ignore_ascii_case("bearer") => "Bearer",
            token_type => token_type,
        };
        let mut header = HeaderValue::try_from(format!("{token_type} {token}")).map_err(|_| unusable())?;
        header.set_sensitive(true);
        let expiry = &reply[&config.expires_in_field];
        let seconds = expiry.as_f64().or_else(|| expiry.as_str()?.parse().ok());
        let lifetime = seconds
            .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
            .unwrap_or(DEFAULT_LIFETIME);
        // A token is renewed before it expires, but even a short-lived one is used for at least half of its lifetime.
        let renewal_margin = config.refresh_skew.min(lifetime / 2);
        Ok(Self {
            header,
            issued,
            valid_for: lifetime - renewal_margin,
        })
    }
}

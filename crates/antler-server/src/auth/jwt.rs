//! Checking bearer tokens against an OpenID Connect provider's published keys.

use std::sync::Arc;
use std::time::{Duration, Instant};

use antler_config::JwtConfig;
use antler_net::{Clients, causes};
use axum::http::StatusCode;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation};
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::unauthorized;
use crate::error::{ApiError, Result};

/// A key that the provider has withdrawn stops working within this.
const FRESH: Duration = Duration::from_secs(300);
/// A token with an unknown key has the keys fetched again, but anyone can send such tokens.
const REFETCH: Duration = Duration::from_secs(5);
const DEADLINE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Verifier {
    clients: Clients,
    known: Mutex<Option<Arc<Published>>>,
    /// One fetch at a time. Tokens whose key is known do not wait for it.
    fetching: tokio::sync::Mutex<()>,
}

/// What the last fetch left.
struct Published {
    config: JwtConfig,
    at: Instant,
    /// With their ids. A failed fetch keeps the earlier ones, so that an outage of the provider locks nobody out.
    keys: Vec<(Option<String>, DecodingKey)>,
    failure: Option<String>,
}

#[derive(Deserialize)]
struct Claims {
    sub: String,
}

impl Verifier {
    /// The user of a valid token.
    pub(super) async fn subject(&self, token: &str, config: &JwtConfig) -> Result<String> {
        let header = jsonwebtoken::decode_header(token).map_err(|_| unauthorized("The key or token is not valid"))?;
        let published = self.published(config, header.kid.as_deref()).await;
        let mut refusal = match &published.failure {
            Some(failure) => {
                ApiError::new(StatusCode::SERVICE_UNAVAILABLE, format!("The token cannot be checked: {failure}"))
            }
            None => unauthorized("The token is not signed with a key of the issuer"),
        };
        for key in published.candidates(header.kid.as_deref()) {
            // The key decides the algorithm, never the token.
            let mut validation = Validation::new_for_family(key.family());
            validation.set_issuer(&[&config.issuer]);
            validation.set_audience(&[&config.audience]);
            validation.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
            validation.validate_nbf = true;
            refusal = match jsonwebtoken::decode::<Claims>(token, key, &validation) {
                Ok(token) if token.claims.sub.is_empty() => unauthorized("The token's `sub` is empty"),
                Ok(token) => return Ok(token.claims.sub),
                Err(error) => unauthorized(format!("The token is not valid: {error}")),
            };
        }
        Err(refusal)
    }

    async fn published(&self, config: &JwtConfig, key_id: Option<&str>) -> Arc<Published> {
        let known = || self.known.lock().clone().filter(|known| known.config == *config);
        let has_key = |known: &Published| known.candidates(key_id).next().is_some();
        let is_enough = |known: &Published| known.at.elapsed() < if has_key(known) { FRESH } else { REFETCH };
        let is_being_renewed = || self.fetching.try_lock().is_err();
        if let Some(known) = known().filter(|known| is_enough(known) || has_key(known) && is_being_renewed()) {
            return known;
        }
        let _turn = self.fetching.lock().await;
        let (keys, failure) = match known() {
            Some(known) if is_enough(&known) => return known,
            earlier => match self.fetch(config).await {
                Ok(keys) => (keys, None),
                Err(failure) => {
                    tracing::warn!("the keys of {} could not be fetched: {failure}", config.issuer);
                    (earlier.map(|earlier| earlier.keys.clone()).unwrap_or_default(), Some(failure))
                }
            },
        };
        self.known
            .lock()
            .insert(Arc::new(Published { config: config.clone(), at: Instant::now(), keys, failure }))
            .clone()
    }

    async fn fetch(&self, config: &JwtConfig) -> Result<Vec<(Option<String>, DecodingKey)>, String> {
        #[derive(Deserialize)]
        struct Discovery {
            jwks_uri: String,
        }
        #[derive(Deserialize)]
        struct KeySet {
            keys: Vec<Value>,
        }
        let discovery = format!("{}/.well-known/openid-configuration", config.issuer.trim_end_matches('/'));
        let url = match &config.jwks_url {
            Some(url) => url.clone(),
            None => self.get::<Discovery>(&discovery).await?.jwks_uri,
        };
        // A set may also hold kinds of key that we have no use for. A shared secret that is published is no secret.
        let usable = |key| {
            let jwk: Jwk = serde_json::from_value(key).ok()?;
            let key = DecodingKey::from_jwk(&jwk).ok().filter(|key| key.family() != AlgorithmFamily::Hmac)?;
            Some((jwk.common.key_id, key))
        };
        Ok(self.get::<KeySet>(&url).await?.keys.into_iter().filter_map(usable).collect())
    }

    async fn get<T: DeserializeOwned>(&self, url: &str) -> Result<T, String> {
        let url = reqwest::Url::parse(url).map_err(|error| format!("`{url}`: {error}"))?;
        let client = self.clients.for_url(&url).await.map_err(|error| error.to_string())?;
        let fetched = async { client.get(url).timeout(DEADLINE).send().await?.error_for_status()?.json().await };
        fetched.await.map_err(|error| causes(&error.without_url()))
    }
}

impl Published {
    fn candidates(&self, key_id: Option<&str>) -> impl Iterator<Item = &DecodingKey> {
        self.keys
            .iter()
            .filter(move |(id, _)| key_id.is_none() || id.is_none() || id.as_deref() == key_id)
            .map(|(_, key)| key)
    }
}

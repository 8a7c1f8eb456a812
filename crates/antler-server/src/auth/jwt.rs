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

/// How long fetched keys are cached. A key that the provider revokes stops working within this time.
const KEY_CACHE_TTL: Duration = Duration::from_secs(300);
/// A token with an unknown key id triggers a refetch. Anyone can send such tokens, so refetches are rate-limited.
const MIN_REFETCH_INTERVAL: Duration = Duration::from_secs(5);
const FETCH_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Verifier {
    clients: Clients,
    cached: Mutex<Option<Arc<CachedKeys>>>,
    /// Allows one fetch at a time. A token whose key is cached does not wait for this lock.
    fetch_lock: tokio::sync::Mutex<()>,
}

/// The result of the last fetch.
struct CachedKeys {
    config: JwtConfig,
    fetched_at: Instant,
    /// The keys with their ids. A failed fetch keeps the previous keys, so that a provider outage locks nobody out.
    keys: Vec<(Option<String>, DecodingKey)>,
    failure: Option<String>,
}

#[derive(Deserialize)]
struct Claims {
    sub: String,
}

impl Verifier {
    /// Verifies the token, and returns its `sub` claim.
    pub(super) async fn subject(&self, token: &str, config: &JwtConfig) -> Result<String> {
        let header = jsonwebtoken::decode_header(token).map_err(|_| unauthorized("The key or token is not valid"))?;
        let current_keys = self.current_keys(config, header.kid.as_deref()).await;
        let mut rejection = match &current_keys.failure {
            Some(failure) => ApiError::new(
                StatusCode::SERVICE_UNAVAILABLE,
                format!("The token cannot be checked: {failure}"),
            ),
            None => unauthorized("The token is not signed with a key of the issuer"),
        };
        for key in current_keys.candidates(header.kid.as_deref()) {
            // The key decides the algorithm, never the token.
            let mut validation = Validation::new_for_family(key.family());
            validation.set_issuer(&[&config.issuer]);
            validation.set_audience(&[&config.audience]);
            validation.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
            validation.validate_nbf = true;
            rejection = match jsonwebtoken::decode::<Claims>(token, key, &validation) {
                Ok(token) if token.claims.sub.is_empty() => unauthorized("The token's `sub` is empty"),
                Ok(token) => return Ok(token.claims.sub),
                Err(error) => unauthorized(format!("The token is not valid: {error}")),
            };
        }
        Err(rejection)
    }

    async fn current_keys(&self, config: &JwtConfig, key_id: Option<&str>) -> Arc<CachedKeys> {
        let cached = || self.cached.lock().clone().filter(|cached| cached.config == *config);
        let has_key = |cached: &CachedKeys| cached.candidates(key_id).next().is_some();
        let is_fresh = |cached: &CachedKeys| {
            cached.fetched_at.elapsed()
                < if has_key(cached) {
                    KEY_CACHE_TTL
                } else {
                    MIN_REFETCH_INTERVAL
                }
        };
        let is_being_fetched = || self.fetch_lock.try_lock().is_err();
        if let Some(cached) = cached().filter(|cached| is_fresh(cached) || has_key(cached) && is_being_fetched()) {
            return cached;
        }
        let _fetch_guard = self.fetch_lock.lock().await;
        let (keys, failure) = match cached() {
            Some(cached) if is_fresh(&cached) => return cached,
            earlier => match self.fetch(config).await {
                Ok(keys) => (keys, None),
                Err(failure) => {
                    tracing::warn!("the keys of {} could not be fetched: {failure}", config.issuer);
                    (
                        earlier.map(|earlier| earlier.keys.clone()).unwrap_or_default(),
                        Some(failure),
                    )
                }
            },
        };
        self.cached
            .lock()
            .insert(Arc::new(CachedKeys {
                config: config.clone(),
                fetched_at: Instant::now(),
                keys,
                failure,
            }))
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
        let discovery = format!(
            "{}/.well-known/openid-configuration",
            config.issuer.trim_end_matches('/')
        );
        let url = match &config.jwks_url {
            Some(url) => url.clone(),
            None => self.get::<Discovery>(&discovery).await?.jwks_uri,
        };
        // Unsupported key types are skipped. So are HMAC keys, because anyone could sign a token with a published
        // secret.
        let usable = |key| {
            let jwk: Jwk = serde_json::from_value(key).ok()?;
            let key = DecodingKey::from_jwk(&jwk)
                .ok()
                .filter(|key| key.family() != AlgorithmFamily::Hmac)?;
            Some((jwk.common.key_id, key))
        };
        Ok(self
            .get::<KeySet>(&url)
            .await?
            .keys
            .into_iter()
            .filter_map(usable)
            .collect())
    }

    async fn get<T: DeserializeOwned>(&self, url: &str) -> Result<T, String> {
        let url = reqwest::Url::parse(url).map_err(|error| format!("`{url}`: {error}"))?;
        let client = self.clients.for_url(&url).await.map_err(|error| error.to_string())?;
        let fetched = async {
            client
                .get(url)
                .timeout(FETCH_TIMEOUT)
                .send()
                .await?
                .error_for_status()?
                .json()
                .await
        };
        fetched.await.map_err(|error| causes(&error.without_url()))
    }
}

impl CachedKeys {
    fn candidates(&self, key_id: Option<&str>) -> impl Iterator<Item = &DecodingKey> {
        self.keys
            .iter()
            .filter(move |(id, _)| key_id.is_none() || id.is_none() || id.as_deref() == key_id)
            .map(|(_, key)| key)
    }
}

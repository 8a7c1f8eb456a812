//! Checking bearer tokens against an OpenID Connect provider's published keys.

use std::sync::Arc;
use std::time::{Duration, Instant};

use antler_config::{JwtConfig, OidcClient};
use antler_protocol::JsonObject;
use axum::http::StatusCode;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;

use super::provider::Provider;
use super::unauthorized;
use crate::error::{ApiError, Result};

/// How long fetched keys are cached. A key that the provider revokes stops working within this time.
const KEY_CACHE_TTL: Duration = Duration::from_secs(300);
/// A token with an unknown key id triggers a refetch. Anyone can send such tokens, so refetches are rate-limited.
const MIN_REFETCH_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(crate) struct Verifier {
    provider: Provider,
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
pub(super) struct Claims {
    pub(super) sub: String,
    /// The other claims. Providers disagree on their types, so none is parsed until it is needed.
    #[serde(flatten)]
    others: JsonObject,
}

impl Claims {
    pub(super) fn text(&self, claim: &str) -> Option<&str> {
        self.others.get(claim)?.as_str()
    }

    fn has_audience(&self) -> bool {
        self.others.get("aud").is_some_and(|audience| !audience.is_null())
    }
}

impl Verifier {
    pub(super) fn provider(&self) -> &Provider {
        &self.provider
    }

    /// Verifies a bearer token, and returns its `sub` claim. Some providers' access tokens have no `aud`, and name
    /// the client that they were issued to instead.
    pub(super) async fn subject(&self, token: &str, config: &JwtConfig) -> Result<String> {
        let claims = self.verify(token, config, &config.audience).await?;
        let is_for_our_client = |client: &OidcClient| claims.text("client_id") == Some(&client.id);
        if claims.has_audience() || config.client.as_ref().is_some_and(is_for_our_client) {
            Ok(claims.sub)
        } else {
            Err(unauthorized(
                "The token has no `aud`, and no `client_id` that this server accepts",
            ))
        }
    }

    /// Verifies the ID token that the provider returns at the end of a single sign-on.
    pub(super) async fn id_token(
        &self,
        token: &str,
        config: &JwtConfig,
        client_id: &str,
        nonce: &str,
    ) -> Result<Claims> {
        let claims = self.verify(token, config, client_id).await?;
        if !claims.has_audience() || claims.text("azp").is_some_and(|party| party != client_id) {
            return Err(unauthorized("The ID token was not issued to this client"));
        }
        if claims.text("nonce") != Some(nonce) {
            return Err(unauthorized("The ID token belongs to another sign-in"));
        }
        Ok(claims)
    }

    /// Checks the signature, the issuer and the times, and the audience if the token has one.
    async fn verify(&self, token: &str, config: &JwtConfig, audience: &str) -> Result<Claims> {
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
            // The allowed algorithms come from the key's type, because the token's own `alg` header cannot be trusted.
            let mut validation = Validation::new_for_family(key.family());
            validation.set_issuer(&[&config.issuer]);
            validation.set_audience(&[audience]);
            validation.set_required_spec_claims(&["exp", "iss", "sub"]);
            validation.validate_nbf = true;
            rejection = match jsonwebtoken::decode::<Claims>(token, key, &validation) {
                Ok(token) if token.claims.sub.is_empty() => unauthorized("The token's `sub` is empty"),
                Ok(token) => return Ok(token.claims),
                Err(error) => unauthorized(format!("The token is not valid: {error}")),
            };
        }
        Err(rejection)
    }

    async fn current_keys(&self, config: &JwtConfig, key_id: Option<&str>) -> Arc<CachedKeys> {
        let cached = || self.cached.lock().clone().filter(|cached| cached.config == *config);
        let has_key = |cached: &CachedKeys| cached.candidates(key_id).next().is_some();
        let is_fresh = |cached: &CachedKeys| {
            let max_age = if has_key(cached) {
                KEY_CACHE_TTL
            } else {
                MIN_REFETCH_INTERVAL
            };
            cached.fetched_at.elapsed() < max_age
        };
        let is_being_fetched = || self.fetch_lock.try_lock().is_err();
        // While another request fetches new keys, a stale key is used rather than waiting for that fetch.
        if let Some(cached) = cached()
            && (is_fresh(&cached) || (has_key(&cached) && is_being_fetched()))
        {
            return cached;
        }
        let _fetch_guard = self.fetch_lock.lock().await;
        // Another request may have fetched the keys while this request waited for the lock.
        let stale = match cached() {
            Some(cached) if is_fresh(&cached) => return cached,
            stale => stale,
        };
        let (keys, failure) = match self.fetch(config).await {
            Ok(keys) => (keys, None),
            Err(failure) => {
                tracing::warn!("the keys of {} could not be fetched: {failure}", config.issuer);
                let stale_keys = stale.map(|stale| stale.keys.clone()).unwrap_or_default();
                (stale_keys, Some(failure))
            }
        };
        let fetched = Arc::new(CachedKeys {
            config: config.clone(),
            fetched_at: Instant::now(),
            keys,
            failure,
        });
        *self.cached.lock() = Some(fetched.clone());
        fetched
    }

    async fn fetch(&self, config: &JwtConfig) -> Result<Vec<(Option<String>, DecodingKey)>, String> {
        #[derive(Deserialize)]
        struct KeySet {
            keys: Vec<Value>,
        }
        let url = match &config.jwks_url {
            Some(url) => url.clone(),
            None => self.provider.discover(&config.issuer).await?.jwks_uri,
        };
        // Unsupported key types are skipped. So are HMAC keys, because anyone could sign a token with a published
        // secret.
        let parse_usable_key = |key| {
            let jwk: Jwk = serde_json::from_value(key).ok()?;
            let key = DecodingKey::from_jwk(&jwk)
                .ok()
                .filter(|key| key.family() != AlgorithmFamily::Hmac)?;
            Some((jwk.common.key_id, key))
        };
        Ok(self
            .provider
            .get::<KeySet>(&url)
            .await?
            .keys
            .into_iter()
            .filter_map(parse_usable_key)
            .collect())
    }
}

impl CachedKeys {
    /// The keys that may have signed a token. A missing id, on the token or on a key, matches any id.
    fn candidates(&self, key_id: Option<&str>) -> impl Iterator<Item = &DecodingKey> {
        self.keys
            .iter()
            .filter(move |(id, _)| key_id.is_none() || id.is_none() || id.as_deref() == key_id)
            .map(|(_, key)| key)
    }
}

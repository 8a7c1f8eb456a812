//! Authentication. Every request passes through [`authenticate`], and a [`Caller`] can be extracted only from a request
//! that it has accepted.

mod caller;
mod jwt;

use std::fmt::Display;
use std::sync::Arc;

use antler_config::{ApiKey, AuthConfig};
use antler_protocol::Owner;
use axum::extract::{MatchedPath, Request, State};
use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
pub(crate) use caller::{Admin, Caller, Scoped};
use subtle::ConstantTimeEq;

use crate::App;
use crate::app::{PREFIX, SHORT_PREFIX};
use crate::error::{ApiError, Result};

/// The routes that need no key: health checks and static files. Every other path needs one, even if it matches no
/// route.
const PUBLIC_ROUTES: [&str; 8] = [
    "",
    "/ok",
    "/health",
    "/openapi.json",
    "/docs",
    "/docs/{asset}",
    "/console",
    "/console/{*path}",
];

pub(crate) struct Authenticator {
    app: App,
    tokens: jwt::Verifier,
}

pub(crate) async fn authenticate(
    State(authenticator): State<Arc<Authenticator>>,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    if !request
        .extensions()
        .get::<MatchedPath>()
        .is_some_and(|route| is_public(route.as_str()))
    {
        let owner = match &authenticator.app.config().auth {
            Some(auth) => authenticator.owner(auth, request.headers()).await?,
            None => Owner::default(),
        };
        request.extensions_mut().insert(owner);
    }
    Ok(next.run(request).await)
}

fn is_public(route: &str) -> bool {
    let unprefixed = route
        .strip_prefix(PREFIX)
        .or_else(|| route.strip_prefix(SHORT_PREFIX))
        .unwrap_or(route);
    PUBLIC_ROUTES.contains(&unprefixed.trim_end_matches('/'))
}

impl Authenticator {
    pub(crate) fn new(app: App) -> Self {
        Self {
            app,
            tokens: jwt::Verifier::default(),
        }
    }

    /// Tries the bearer token first, because the SDKs automatically add an `x-api-key` from their environment.
    async fn owner(&self, auth: &AuthConfig, headers: &HeaderMap) -> Result<Owner> {
        let api_key = headers.get("x-api-key").map(|key| key.as_bytes());
        let mut rejection = unauthorized("Send a key, in `x-api-key` or as a bearer token");
        for secret in bearer_token(headers).into_iter().chain(api_key) {
            match self.owner_of_secret(auth, secret).await {
                Ok(owner) => return Ok(owner),
                Err(error) if rejection.status() == StatusCode::UNAUTHORIZED => rejection = error,
                Err(_) => {}
            }
        }
        Err(rejection)
    }

    async fn owner_of_secret(&self, auth: &AuthConfig, secret: &[u8]) -> Result<Owner> {
        let matches_secret = |entry: &&ApiKey| entry.key.expose().as_bytes().ct_eq(secret).into();
        if let Some(entry) = auth.api_keys.iter().find(matches_secret) {
            return Ok(owner_for(&entry.user, entry.admin));
        }
        let (Some(jwt), Ok(token)) = (&auth.jwt, str::from_utf8(secret)) else {
            return Err(unauthorized("The key is not valid"));
        };
        let user = self.tokens.subject(token, jwt).await?;
        Ok(owner_for(&user, jwt.admins.contains(&user)))
    }
}

/// All admins share the default owner, so they own the data that was created before authentication was turned on.
fn owner_for(user: &str, is_admin: bool) -> Owner {
    if is_admin { Owner::default() } else { Owner::named(user) }
}

fn bearer_token(headers: &HeaderMap) -> Option<&[u8]> {
    let (scheme, token) = headers
        .get(AUTHORIZATION)?
        .as_bytes()
        .split_at_checked("bearer ".len())?;
    scheme.eq_ignore_ascii_case(b"bearer ").then_some(token.trim_ascii())
}

fn unauthorized(detail: impl Display) -> ApiError {
    ApiError::new(StatusCode::UNAUTHORIZED, detail)
}

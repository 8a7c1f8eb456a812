//! Authentication. Every request passes through [`authenticate`], and a [`Caller`] can be extracted only from a request
//! that it has accepted.

mod caller;
mod client;
mod cookies;
mod identity;
mod jwt;
mod provider;
mod routes;

use std::fmt::Display;
use std::sync::Arc;

use antler_config::{ApiKey, AuthConfig};
use axum::extract::{MatchedPath, Request, State};
use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
pub(crate) use caller::{Admin, Caller, Scoped};
pub(crate) use identity::Identity;
pub(crate) use jwt::Verifier;
pub(crate) use routes::routes;
use subtle::ConstantTimeEq;

use crate::App;
use crate::access::Allowlist;
use crate::app::without_prefix;
use crate::error::{ApiError, Result};

/// The routes that need no authentication: health checks and static files. Apart from the sign-in routes, every other
/// path requires authentication, even if it matches no route.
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
    origins: Arc<Allowlist>,
}

pub(crate) async fn authenticate(
    State(authenticator): State<Arc<Authenticator>>,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    // `project::auth` may have identified the client already, with the project's auth handlers or as a Python worker.
    let is_identified = request.extensions().get::<Identity>().is_some();
    let route = request.extensions().get::<MatchedPath>().map(MatchedPath::as_str);
    if route.is_some_and(|route| routes::SIGN_IN_ROUTES.contains(&route)) {
        if !request.method().is_safe() {
            client::check_origin(request.headers(), &authenticator.origins)?;
        }
    } else if !is_identified && !route.is_some_and(is_public) {
        let identity = match &authenticator.app.config().auth {
            Some(auth) => {
                authenticator
                    .identify(auth, request.method(), request.headers())
                    .await?
            }
            None => Identity::operator(),
        };
        request.extensions_mut().insert(identity.owner.clone());
        request.extensions_mut().insert(identity);
    }
    Ok(next.run(request).await)
}

pub(crate) fn is_public(route: &str) -> bool {
    PUBLIC_ROUTES.contains(&without_prefix(route).trim_end_matches('/'))
}

impl Authenticator {
    pub(crate) fn new(app: App, origins: Arc<Allowlist>) -> Self {
        Self { app, origins }
    }

    /// Identifies the client. An API key or bearer token takes precedence over the session cookie, which a browser adds
    /// to every request.
    async fn identify(&self, auth: &AuthConfig, method: &Method, headers: &HeaderMap) -> Result<Identity> {
        let rejection = match self.identify_by_header(auth, headers).await {
            Err(rejection) if rejection.status() == StatusCode::UNAUTHORIZED => rejection,
            outcome => return outcome,
        };
        let token = cookies::session_token(headers).ok_or(rejection)?;
        let user = self.app.accounts().sessions().user(&token).await?;
        let identity = user.and_then(|user| Identity::of_session(user, auth));
        let identity = identity.ok_or_else(|| unauthorized("The session has ended; sign in again"))?;
        if !method.is_safe() {
            cookies::check_csrf_token(headers, &token)?;
        }
        Ok(identity)
    }

    /// Tries the bearer token first, because the SDKs automatically add an `x-api-key` from their environment.
    async fn identify_by_header(&self, auth: &AuthConfig, headers: &HeaderMap) -> Result<Identity> {
        let api_key = headers.get("x-api-key").map(|key| key.as_bytes());
        let mut rejection = unauthorized("Sign in, or send a key, in `x-api-key` or as a bearer token");
        for secret in bearer_token(headers).into_iter().chain(api_key) {
            match self.identify_by_secret(auth, secret).await {
                Ok(identity) => return Ok(identity),
                // An earlier error other than 401, such as a provider outage, is not replaced by a later error.
                Err(error) if rejection.status() == StatusCode::UNAUTHORIZED => rejection = error,
                Err(_) => {}
            }
        }
        Err(rejection)
    }

    async fn identify_by_secret(&self, auth: &AuthConfig, secret: &[u8]) -> Result<Identity> {
        let matches_secret = |entry: &&ApiKey| entry.key.expose().as_bytes().ct_eq(secret).into();
        if let Some(entry) = auth.api_keys.iter().find(matches_secret) {
            return Ok(Identity::named(&entry.user, entry.admin));
        }
        let (Some(jwt), Ok(token)) = (&auth.jwt, str::from_utf8(secret)) else {
            return Err(unauthorized("The key is not valid"));
        };
        let user = self.app.token_verifier().subject(token, jwt).await?;
        Ok(Identity::named(&user, jwt.admins.contains(&user)))
    }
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

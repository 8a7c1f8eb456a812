//! The cookies of a session, and the check against cross-site request forgery (CSRF).
//!
//! The cookie names are the ones that DeerFlow's web app expects. The CSRF token is derived from the session token, so
//! a page that can set cookies, such as one on a sibling domain, still cannot forge the CSRF token of a user's session.

use std::time::Duration;

use antler_accounts::{SessionUser, Token};
use axum::http::header::{CACHE_CONTROL, COOKIE, SET_COOKIE};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponseParts, ResponseParts};
use subtle::ConstantTimeEq;

use super::client::Client;
use crate::App;
use crate::error::{ApiError, Result};

const SESSION_COOKIE: &str = "access_token";
const CSRF_COOKIE: &str = "csrf_token";
const CSRF_HEADER: &str = "x-csrf-token";

const SHORT_LIFETIME: Duration = Duration::from_secs(24 * 3600);
const REMEMBERED_LIFETIME: Duration = Duration::from_secs(30 * 24 * 3600);

pub(super) fn read<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    // The header is split as bytes, because another application's cookie on the same host may not be valid text.
    let pairs = headers
        .get_all(COOKIE)
        .into_iter()
        .flat_map(|header| header.as_bytes().split(|&byte| byte == b';'));
    pairs
        .filter_map(|pair| str::from_utf8(pair).ok())
        .find_map(|pair| pair.trim().strip_prefix(name)?.strip_prefix('='))
}

pub(super) fn session_token(headers: &HeaderMap) -> Option<Token> {
    read(headers, SESSION_COOKIE).map(Token::from_client)
}

pub(super) fn check_csrf_token(headers: &HeaderMap, session: &Token) -> Result<()> {
    let sent = headers.get(CSRF_HEADER).map_or(&[][..], HeaderValue::as_bytes);
    if sent.ct_eq(session.derive(CSRF_COOKIE).as_bytes()).into() {
        return Ok(());
    }
    Err(ApiError::new(
        StatusCode::FORBIDDEN,
        "The CSRF token is missing or wrong: repeat the cookie `csrf_token` in the header `X-CSRF-Token`",
    ))
}

/// The cookies that a response sets.
pub(super) struct SetCookies {
    headers: Vec<String>,
    is_secure: bool,
}

impl SetCookies {
    pub(super) fn new(client: &Client) -> Self {
        Self {
            headers: Vec::new(),
            is_secure: client.uses_https(),
        }
    }

    /// Ends the browser's current session, if any, and starts a session for `user`. Returns the new session's lifetime.
    pub(super) async fn start_session(
        &mut self,
        app: &App,
        client: &Client,
        user: &SessionUser,
        remember: bool,
    ) -> Result<Duration> {
        // A single sign-on session is always short, because it stays valid even if the provider removes the user.
        let lifetime = match user {
            SessionUser::Account(_) if remember => REMEMBERED_LIFETIME,
            _ => SHORT_LIFETIME,
        };
        let sessions = app.accounts().sessions();
        if let Some(previous) = session_token(client.headers()) {
            sessions.end(&previous).await?;
        }
        let token = sessions.start(user, lifetime).await?;
        let max_age = remember.then_some(lifetime);
        self.set_http_only(SESSION_COOKIE, token.expose(), max_age);
        self.set(CSRF_COOKIE, &token.derive(CSRF_COOKIE), max_age, "");
        Ok(lifetime)
    }

    pub(super) fn clear_session(&mut self) {
        self.clear(SESSION_COOKIE);
        self.clear(CSRF_COOKIE);
    }

    /// Sets a cookie that scripts cannot read. Without `max_age`, the browser drops it when it closes.
    pub(super) fn set_http_only(&mut self, name: &str, value: &str, max_age: Option<Duration>) {
        self.set(name, value, max_age, "; HttpOnly");
    }

    pub(super) fn clear(&mut self, name: &str) {
        self.set(name, "", Some(Duration::ZERO), "");
    }

    fn set(&mut self, name: &str, value: &str, max_age: Option<Duration>, attributes: &str) {
        let max_age = max_age
            .map(|age| format!("; Max-Age={}", age.as_secs()))
            .unwrap_or_default();
        let secure = if self.is_secure { "; Secure" } else { "" };
        self.headers.push(format!(
            "{name}={value}; Path=/; SameSite=Lax{max_age}{secure}{attributes}"
        ));
    }
}

impl IntoResponseParts for SetCookies {
    type Error = ApiError;

    fn into_response_parts(self, mut response: ResponseParts) -> Result<ResponseParts> {
        let headers = response.headers_mut();
        headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
        for cookie in self.headers {
            headers.append(SET_COOKIE, HeaderValue::try_from(cookie).map_err(ApiError::internal)?);
        }
        Ok(response)
    }
}

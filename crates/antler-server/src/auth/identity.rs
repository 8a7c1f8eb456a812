//! The user who made a request, regardless of how they authenticated.

use antler_accounts::{Account, SessionUser};
use antler_config::AuthConfig;
use antler_protocol::Owner;
use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;

use crate::error::{ApiError, Result};

#[derive(Clone)]
pub(crate) struct Identity {
    pub(crate) owner: Owner,
    /// Whether the user may change the settings that all users share, and see everyone's usage.
    pub(crate) is_admin: bool,
    /// Set if the request was authenticated by its session cookie.
    pub(crate) session: Option<SessionUser>,
}

impl Identity {
    /// The identity of every client while authentication is off.
    pub(super) fn operator() -> Self {
        Self {
            owner: Owner::default(),
            is_admin: true,
            session: None,
        }
    }

    /// The identity for an API key or a bearer token. Admins who authenticate this way all share the default owner, so
    /// they own the data that was created before authentication was turned on.
    pub(super) fn named(user: &str, is_admin: bool) -> Self {
        let owner = if is_admin {
            Owner::admin(user)
        } else {
            Owner::named(user)
        };
        Self {
            owner,
            is_admin,
            session: None,
        }
    }

    /// Returns the identity for a session, or `None` if the configuration no longer allows the user's sign-in method.
    pub(super) fn of_session(user: SessionUser, auth: &AuthConfig) -> Option<Self> {
        let identity = match &user {
            SessionUser::Account(_) if auth.accounts.is_none() => return None,
            SessionUser::Account(account) => Self {
                owner: account.owner(),
                is_admin: account.is_admin,
                session: None,
            },
            // A single sign-on user has the same identity as a bearer token with the same subject.
            SessionUser::Provider(user) => {
                let jwt = auth
                    .jwt
                    .as_ref()
                    .filter(|jwt| jwt.client.is_some() && jwt.issuer == user.issuer)?;
                Self::named(&user.subject, jwt.admins.contains(&user.subject))
            }
        };
        Some(Self {
            session: Some(user),
            ..identity
        })
    }

    /// Fails with 403 unless the user is an admin. `action` completes the sentence "Only an admin may".
    pub(crate) fn require_admin(&self, action: &str) -> Result<()> {
        if self.is_admin {
            return Ok(());
        }
        Err(ApiError::new(
            StatusCode::FORBIDDEN,
            format!("Only an admin may {action}"),
        ))
    }

    pub(crate) fn account(&self) -> Option<&Account> {
        match &self.session {
            Some(SessionUser::Account(account)) => Some(account),
            _ => None,
        }
    }
}

impl<S: Sync> FromRequestParts<S> for Identity {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        // Authentication adds the identity to the request. It skips public routes, so their handlers must not use this
        // extractor.
        let identity = parts.extensions.get().cloned();
        identity.ok_or_else(|| ApiError::internal("a public route has no caller"))
    }
}

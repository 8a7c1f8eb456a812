//! The ways to sign in, the signed-in user, and signing out.

use antler_accounts::{Account, Email, SessionUser};
use axum::Json;
use axum::extract::State;
use serde::Serialize;
use utoipa::ToSchema;

use super::single_sign_on::PROVIDER_ID;
use crate::App;
use crate::api::routes::{Routes, routes};
use crate::auth::Identity;
use crate::auth::client::Client;
use crate::auth::cookies::{self, SetCookies};
use crate::error::Result;

pub(super) fn routes() -> Routes {
    routes![get_sign_in_methods, get_current_user, sign_out]
}

#[derive(Serialize, ToSchema)]
pub(super) struct SignedInUser {
    id: String,
    /// A user without an address gets a placeholder under `.invalid`, because DeerFlow's web app requires an address.
    email: String,
    /// `admin` or `user`.
    system_role: &'static str,
    /// Whether the user should replace a password that an admin gave them.
    needs_setup: bool,
    oauth_provider: Option<&'static str>,
}

impl From<&Account> for SignedInUser {
    fn from(account: &Account) -> Self {
        Self {
            id: account.id.to_string(),
            email: account.email.clone(),
            system_role: role(account.is_admin),
            needs_setup: account.needs_setup,
            oauth_provider: None,
        }
    }
}

fn role(is_admin: bool) -> &'static str {
    if is_admin { "admin" } else { "user" }
}

#[derive(Serialize, ToSchema)]
pub(super) struct Confirmation {
    pub(super) message: &'static str,
}

#[derive(Serialize, ToSchema)]
struct SignInMethods {
    /// Whether API keys or bearer tokens are accepted.
    keys: bool,
    passwords: bool,
}

/// Get the ways to sign in, other than single sign-on
#[utoipa::path(get, path = "/api/v1/auth/methods", tag = "Sign-in", responses((status = OK, body = SignInMethods)))]
async fn get_sign_in_methods(State(app): State<App>) -> Json<SignInMethods> {
    let config = app.config();
    let auth = config.auth.as_ref();
    Json(SignInMethods {
        keys: auth.is_some_and(|auth| !auth.api_keys.is_empty() || auth.jwt.is_some()),
        passwords: auth.is_some_and(|auth| auth.accounts.is_some()),
    })
}

/// Get the user of the session, key or token
#[utoipa::path(get, path = "/api/v1/auth/me", tag = "Sign-in", responses((status = OK, body = SignedInUser)))]
async fn get_current_user(identity: Identity) -> Json<SignedInUser> {
    let (id, email) = match &identity.session {
        Some(SessionUser::Account(account)) => return Json(account.into()),
        Some(SessionUser::Provider(user)) => (user.subject.as_str(), user.email.as_deref()),
        None => (identity.owner.user_name(), None),
    };
    let placeholder = format!("{id}@antler.invalid");
    // The first valid address is used. The id is a candidate because it may itself be an email address.
    let candidates = [email, Some(id), Some(placeholder.as_str())];
    let email = candidates
        .into_iter()
        .flatten()
        .find_map(|text| text.parse::<Email>().ok());
    Json(SignedInUser {
        id: id.to_owned(),
        email: email.map_or_else(|| "user@antler.invalid".to_owned(), |email| email.to_string()),
        system_role: role(identity.is_admin),
        needs_setup: false,
        // An account's session has returned above, so any session here came from single sign-on.
        oauth_provider: identity.session.is_some().then_some(PROVIDER_ID),
    })
}

/// End the session, and clear its cookies
#[utoipa::path(post, path = "/api/v1/auth/logout", tag = "Sign-in", responses((status = OK, body = Confirmation)))]
async fn sign_out(State(app): State<App>, client: Client) -> Result<(SetCookies, Json<Confirmation>)> {
    if let Some(token) = cookies::session_token(client.headers()) {
        app.accounts().sessions().end(&token).await?;
    }
    let mut cookies = SetCookies::new(&client);
    cookies.clear_session();
    Ok((cookies, Json(Confirmation { message: "Signed out" })))
}

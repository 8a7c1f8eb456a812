//! Creating accounts, signing in with a password, and changing it.

use antler_accounts::{Account, AccountConflict, AccountError, Email, SessionUser};
use antler_config::AccountsConfig;
use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::body::{SmallForm, SmallJson};
use super::session::{Confirmation, SignedInUser};
use crate::App;
use crate::api::routes::{Routes, routes};
use crate::auth::Identity;
use crate::auth::client::Client;
use crate::auth::cookies::SetCookies;
use crate::error::{ApiError, Result};
use crate::extract::Flag;

pub(super) fn routes() -> Routes {
    routes![get_setup_status, create_first_admin, register, sign_in, change_password]
}

#[derive(Serialize, ToSchema)]
struct SetupStatus {
    /// Whether accounts are enabled and no admin account exists yet.
    needs_setup: bool,
    registration_enabled: bool,
}

/// Check whether the first admin is missing, and whether anyone may register
#[utoipa::path(get, path = "/api/v1/auth/setup-status", tag = "Sign-in", responses((status = OK, body = SetupStatus)))]
async fn get_setup_status(State(app): State<App>) -> Result<Json<SetupStatus>> {
    let config = accounts_config(&app).ok();
    Ok(Json(SetupStatus {
        needs_setup: config.is_some() && !app.accounts().has_admin().await?,
        registration_enabled: config.is_some_and(|config| config.registration),
    }))
}

#[derive(Deserialize, ToSchema)]
struct Registration {
    email: String,
    password: String,
    #[serde(default)]
    remember_me: bool,
}

/// Create the first admin, from the server's own machine
#[utoipa::path(post, path = "/api/v1/auth/initialize", tag = "Sign-in", request_body = Registration, responses(
    (status = CREATED, body = SignedInUser),
    (status = CONFLICT, body = Object, description = "An admin exists; `detail` is `{code, message}`"),
))]
async fn create_first_admin(
    State(app): State<App>,
    client: Client,
    SmallJson(form): SmallJson<Registration>,
) -> Result<Response> {
    accounts_config(&app)?;
    if app.accounts().has_admin().await? {
        return Ok(already_initialized());
    }
    if !client.is_local() {
        return Err(forbidden(
            "The first admin can be made only on the server's own machine: run `antler users add EMAIL --admin` there",
        ));
    }
    match app
        .accounts()
        .add_first_admin(&form.email.parse()?, &form.password)
        .await
    {
        Err(AccountError::Conflict(AccountConflict::AdminExists)) => Ok(already_initialized()),
        added => sign_in_new_account(&app, &client, added?, form.remember_me).await,
    }
}

/// DeerFlow's web app goes to its login page when it sees this code.
fn already_initialized() -> Response {
    let detail = json!({"code": "system_already_initialized", "message": AccountConflict::AdminExists.to_string()});
    (StatusCode::CONFLICT, Json(json!({"detail": detail}))).into_response()
}

/// Create an account, if registration is on
#[utoipa::path(post, path = "/api/v1/auth/register", tag = "Sign-in", request_body = Registration,
    responses((status = CREATED, body = SignedInUser)))]
async fn register(
    State(app): State<App>,
    client: Client,
    SmallJson(form): SmallJson<Registration>,
) -> Result<Response> {
    if !accounts_config(&app)?.registration {
        return Err(forbidden("Registration is off; ask an admin for an account"));
    }
    let email: Email = form.email.parse()?;
    refuse_if_named_in_quotas(&app, email.as_str())?;
    let account = app
        .accounts()
        .register(&email, &form.password, client.address())
        .await?;
    sign_in_new_account(&app, &client, account, form.remember_me).await
}

async fn sign_in_new_account(app: &App, client: &Client, account: Account, remember: bool) -> Result<Response> {
    let user = SignedInUser::from(&account);
    let mut cookies = SetCookies::new(client);
    cookies
        .start_session(app, client, &SessionUser::Account(account), remember)
        .await?;
    Ok((StatusCode::CREATED, cookies, Json(user)).into_response())
}

#[derive(Deserialize, ToSchema)]
struct Credentials {
    /// The e-mail address.
    username: String,
    password: String,
    #[serde(default)]
    #[schema(value_type = bool)]
    remember_me: Flag,
}

#[derive(Serialize, ToSchema)]
struct NewSession {
    /// In seconds.
    expires_in: u64,
    // Whether the user should replace a password that an admin gave them.
    needs_setup: bool,
}

/// Sign in with a password
#[utoipa::path(post, path = "/api/v1/auth/login/local", tag = "Sign-in",
    request_body(content = Credentials, content_type = "application/x-www-form-urlencoded"),
    responses((status = OK, body = NewSession)))]
async fn sign_in(
    State(app): State<App>,
    client: Client,
    SmallForm(form): SmallForm<Credentials>,
) -> Result<(SetCookies, Json<NewSession>)> {
    accounts_config(&app)?;
    let account = app
        .accounts()
        .verify(&form.username, &form.password, client.address())
        .await?;
    let needs_setup = account.needs_setup;
    let mut cookies = SetCookies::new(&client);
    let lifetime = cookies
        .start_session(&app, &client, &SessionUser::Account(account), form.remember_me.0)
        .await?;
    Ok((
        cookies,
        Json(NewSession {
            expires_in: lifetime.as_secs(),
            needs_setup,
        }),
    ))
}

#[derive(Deserialize, ToSchema)]
struct PasswordChange {
    current_password: String,
    new_password: String,
    new_email: Option<String>,
    #[serde(default)]
    remember_me: bool,
}

/// Change the password, and end the account's other sessions
#[utoipa::path(post, path = "/api/v1/auth/change-password", tag = "Sign-in", request_body = PasswordChange,
    responses((status = OK, body = Confirmation)))]
async fn change_password(
    State(app): State<App>,
    identity: Identity,
    client: Client,
    SmallJson(form): SmallJson<PasswordChange>,
) -> Result<(SetCookies, Json<Confirmation>)> {
    let bad_request = |detail| ApiError::new(StatusCode::BAD_REQUEST, detail);
    let account = identity
        .account()
        .ok_or_else(|| bad_request("Only a user who signed in with a password can change it"))?;
    let new_email: Option<Email> = form.new_email.as_deref().map(str::parse).transpose()?;
    if let Some(new_email) = new_email.as_ref().filter(|email| email.as_str() != account.email) {
        refuse_if_named_in_quotas(&app, &account.email)?;
        refuse_if_named_in_quotas(&app, new_email.as_str())?;
    }
    let accounts = app.accounts();
    let account = match accounts
        .verify(&account.email, &form.current_password, client.address())
        .await
    {
        // A 401 would tell the web app that the session has ended.
        Err(AccountError::WrongCredentials) => return Err(bad_request("The current password is wrong")),
        verified => verified?,
    };
    let account = accounts
        .change_password(&account, &form.new_password, new_email.as_ref())
        .await?;
    let mut cookies = SetCookies::new(&client);
    cookies
        .start_session(&app, &client, &SessionUser::Account(account), form.remember_me)
        .await?;
    Ok((
        cookies,
        Json(Confirmation {
            message: "The password is changed",
        }),
    ))
}

/// Rejects an address that has its own entry in `auth.quotas.users`. Addresses are not verified, so a user could
/// otherwise switch to such an address to get a higher quota, or away from it to escape a lower quota.
fn refuse_if_named_in_quotas(app: &App, email: &str) -> Result<()> {
    if app
        .config()
        .auth
        .as_ref()
        .is_some_and(|auth| auth.quotas.for_email(email).is_some())
    {
        return Err(forbidden(
            "This address is listed in the server's configuration, so only an admin can assign it",
        ));
    }
    Ok(())
}

pub(super) fn accounts_config(app: &App) -> Result<AccountsConfig> {
    let config = app.config().auth.as_ref().and_then(|auth| auth.accounts.clone());
    config.ok_or_else(|| forbidden("This server has no accounts; `auth.accounts` in config.yaml turns them on"))
}

fn forbidden(detail: &str) -> ApiError {
    ApiError::new(StatusCode::FORBIDDEN, detail)
}

//! The routes with which an admin manages accounts. They are the HTTP equivalent of `antler users`.

use antler_accounts::{Account, Email, NewAccount, generate_password};
use axum::Json;
use axum::extract::{FromRequestParts, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use super::passwords::accounts_config;
use crate::App;
use crate::api::routes::{Routes, routes};
use crate::auth::Identity;
use crate::error::{ApiError, Result};
use crate::extract::{Body, Path};

pub(super) fn routes() -> Routes {
    routes![list_accounts, add_account, change_account, reset_password]
}

/// Extracts an admin, and requires accounts to be enabled. Without authentication every client is an admin, so anyone
/// could otherwise add an account that would become valid once authentication is turned on.
struct AccountAdmin(Identity);

impl FromRequestParts<App> for AccountAdmin {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        let identity = Identity::from_request_parts(parts, app).await?;
        identity.require_admin("manage accounts")?;
        accounts_config(app)?;
        Ok(Self(identity))
    }
}

impl AccountAdmin {
    /// Finds an account to change. Fails for the admin's own account, so that admins cannot lock themselves out.
    async fn other_account(&self, app: &App, id: Uuid) -> Result<Account> {
        if self.0.account().is_some_and(|account| account.id == id) {
            return Err(ApiError::new(
                StatusCode::CONFLICT,
                "This is your own account; another admin can change it",
            ));
        }
        let account = app.accounts().by_id(id).await?;
        account.ok_or_else(|| ApiError::not_found(format!("There is no account {id}")))
    }
}

#[derive(Serialize, ToSchema)]
struct AccountInfo {
    id: String,
    email: String,
    is_admin: bool,
    is_disabled: bool,
}

impl From<Account> for AccountInfo {
    fn from(account: Account) -> Self {
        Self {
            id: account.id.to_string(),
            email: account.email,
            is_admin: account.is_admin,
            is_disabled: account.is_disabled,
        }
    }
}

#[derive(Serialize, ToSchema)]
struct AccountWithPassword {
    account: AccountInfo,
    /// A generated password, which the user should replace. It cannot be read again.
    password: String,
}

/// List the accounts
#[utoipa::path(get, path = "/api/accounts", tag = "Accounts", responses((status = OK, body = Vec<AccountInfo>)))]
async fn list_accounts(State(app): State<App>, _: AccountAdmin) -> Result<Json<Vec<AccountInfo>>> {
    Ok(Json(app.accounts().list().await?.into_iter().map(Into::into).collect()))
}

#[derive(Deserialize, ToSchema)]
struct AccountRequest {
    email: String,
    #[serde(default)]
    is_admin: bool,
}

/// Add an account with a generated password
#[utoipa::path(
    post, path = "/api/accounts", tag = "Accounts", request_body = AccountRequest,
    responses((status = CREATED, body = AccountWithPassword)),
)]
async fn add_account(
    State(app): State<App>,
    _: AccountAdmin,
    Body(request): Body<AccountRequest>,
) -> Result<(StatusCode, Json<AccountWithPassword>)> {
    let email: Email = request.email.parse()?;
    let password = generate_password()?;
    let new = NewAccount {
        email: &email,
        password: &password,
        is_admin: request.is_admin,
        // This flag asks the user to replace the generated password.
        needs_setup: true,
    };
    let account = app.accounts().add(new).await?.into();
    Ok((StatusCode::CREATED, Json(AccountWithPassword { account, password })))
}

#[derive(Deserialize, ToSchema)]
struct AccountPatch {
    is_admin: Option<bool>,
    /// Disabling ends the account's sessions.
    is_disabled: Option<bool>,
}

/// Change another account's role, or disable or enable it
#[utoipa::path(
    patch, path = "/api/accounts/{account_id}", tag = "Accounts", request_body = AccountPatch,
    params(("account_id" = String, Path)), responses((status = OK, body = AccountInfo)),
)]
async fn change_account(
    State(app): State<App>,
    admin: AccountAdmin,
    Path(id): Path<Uuid>,
    Body(patch): Body<AccountPatch>,
) -> Result<Json<AccountInfo>> {
    let mut account = admin.other_account(&app, id).await?;
    if let Some(is_admin) = patch.is_admin {
        account = app.accounts().set_admin(&account, is_admin).await?;
    }
    if let Some(is_disabled) = patch.is_disabled {
        account = app.accounts().set_disabled(&account, is_disabled).await?;
    }
    Ok(Json(account.into()))
}

/// Give another account a generated password, and end its sessions
#[utoipa::path(
    post, path = "/api/accounts/{account_id}/reset-password", tag = "Accounts",
    params(("account_id" = String, Path)), responses((status = OK, body = AccountWithPassword)),
)]
async fn reset_password(
    State(app): State<App>,
    admin: AccountAdmin,
    Path(id): Path<Uuid>,
) -> Result<Json<AccountWithPassword>> {
    let account = admin.other_account(&app, id).await?;
    let password = generate_password()?;
    let should_replace_password = true;
    let account = app
        .accounts()
        .reset_password(&account, &password, should_replace_password)
        .await?
        .into();
    Ok(Json(AccountWithPassword { account, password }))
}

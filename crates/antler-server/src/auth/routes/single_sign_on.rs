//! Single sign-on: OpenID Connect's authorization code flow, with PKCE.
//!
//! A sign-in in progress is stored in a cookie, not on the server. As a result, any node can complete it, it works only
//! in the browser that began it, and an unauthenticated client cannot fill the server's storage with pending sign-ins.

use std::time::Duration;

use antler_accounts::{ProviderUser, SessionUser, Token};
use antler_config::{JwtConfig, OidcClient};
use axum::Json;
use axum::extract::State;
use axum::response::Redirect;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};

use crate::App;
use crate::api::routes::{Routes, routes};
use crate::auth::client::Client;
use crate::auth::cookies::{self, SetCookies};
use crate::auth::provider::Grant;
use crate::error::{ApiError, Result};
use crate::extract::{Flag, Path, Query};

/// The id of the one provider that a configuration can have.
pub(super) const PROVIDER_ID: &str = "sso";
const PENDING_COOKIE: &str = "sso_pending";
const PENDING_LIFETIME: Duration = Duration::from_secs(600);
/// Limits the `next` path, so that the cookie stays within the 4096 bytes that browsers store, even if every byte is
/// percent-encoded.
const MAX_NEXT_BYTES: usize = 1024;
const CONSOLE: &str = "/console/";

pub(super) fn routes() -> Routes {
    routes![list_sign_in_providers, begin_single_sign_on, finish_single_sign_on]
}

#[derive(Serialize, ToSchema)]
struct SignInProviders {
    providers: Vec<SignInProvider>,
}

#[derive(Serialize, ToSchema)]
struct SignInProvider {
    id: &'static str,
    display_name: String,
    r#type: &'static str,
}

/// List the providers of single sign-on
#[utoipa::path(get, path = "/api/v1/auth/providers", tag = "Sign-in", responses((status = OK, body = SignInProviders)))]
async fn list_sign_in_providers(State(app): State<App>) -> Json<SignInProviders> {
    let provider = provider_config(&app, PROVIDER_ID).map(|(_, client)| SignInProvider {
        id: PROVIDER_ID,
        display_name: client.display_name,
        r#type: "oidc",
    });
    Json(SignInProviders {
        providers: Vec::from_iter(provider),
    })
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct BeginQuery {
    /// The path to return to.
    next: Option<String>,
    #[serde(default)]
    #[param(value_type = bool)]
    remember_me: Flag,
}

/// The content of [`PENDING_COOKIE`]. The `state` and the `nonce` are derived from the verifier.
#[derive(Serialize, Deserialize)]
struct PendingSignIn {
    verifier: String,
    next: String,
    remember: bool,
}

/// Send the browser to the provider
#[utoipa::path(get, path = "/api/v1/auth/oauth/{provider}", tag = "Sign-in", params(BeginQuery), responses((status = SEE_OTHER)))]
async fn begin_single_sign_on(
    State(app): State<App>,
    Path(provider): Path<String>,
    Query(query): Query<BeginQuery>,
    client: Client,
) -> Result<(SetCookies, Redirect)> {
    let (jwt, oidc_client) = provider_config(&app, &provider)?;
    let next = local_path(query.next.as_deref());
    let mut cookies = SetCookies::new(&client);
    let mut url = match authorization_endpoint(&app, &jwt).await {
        Ok(url) => url,
        Err(reason) => return Ok((cookies, failure_redirect(next, &reason))),
    };
    let verifier = Token::generate()?;
    url.query_pairs_mut().extend_pairs([
        ("response_type", "code"),
        ("scope", "openid email"),
        ("client_id", &oidc_client.id),
        ("redirect_uri", &redirect_uri(&oidc_client, &client)),
        ("state", &verifier.derive("state")),
        ("nonce", &verifier.derive("nonce")),
        ("code_challenge", &verifier.hash()),
        ("code_challenge_method", "S256"),
    ]);
    let pending = PendingSignIn {
        verifier: verifier.expose().to_owned(),
        next: next.to_owned(),
        remember: query.remember_me.0,
    };
    let pending = serde_html_form::to_string(pending).map_err(ApiError::internal)?;
    cookies.set_http_only(PENDING_COOKIE, &pending, Some(PENDING_LIFETIME));
    Ok((cookies, Redirect::to(url.as_str())))
}

async fn authorization_endpoint(app: &App, jwt: &JwtConfig) -> Result<Url, String> {
    let discovery = app.token_verifier().provider().discover(&jwt.issuer).await?;
    let endpoint = discovery
        .authorization_endpoint
        .ok_or("the provider's discovery document has no authorization_endpoint")?;
    antler_config::web_url(&endpoint).map_err(|reason| format!("authorization_endpoint: {reason}"))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct CallbackQuery {
    code: Option<String>,
    state: Option<String>,
    error: Option<String>,
}

/// Start a session for the user whom the provider sends back
#[utoipa::path(get, path = "/api/v1/auth/callback/{provider}", tag = "Sign-in", params(CallbackQuery), responses((status = SEE_OTHER)))]
async fn finish_single_sign_on(
    State(app): State<App>,
    Path(provider): Path<String>,
    Query(query): Query<CallbackQuery>,
    client: Client,
) -> Result<(SetCookies, Redirect)> {
    let (jwt, oidc_client) = provider_config(&app, &provider)?;
    let mut cookies = SetCookies::new(&client);
    let pending = cookies::read(client.headers(), PENDING_COOKIE).and_then(|text| serde_html_form::from_str(text).ok());
    let Some(PendingSignIn {
        verifier,
        next,
        remember,
    }) = pending
    else {
        return Ok((
            cookies,
            failure_redirect("/", "the sign-in was not started in this browser, or took too long"),
        ));
    };
    cookies.clear(PENDING_COOKIE);
    let next = local_path(Some(&next));
    let user = match identify(&app, &jwt, &oidc_client, &client, &Token::from_client(&verifier), query).await {
        Ok(user) => SessionUser::Provider(user),
        Err(reason) => return Ok((cookies, failure_redirect(next, &reason))),
    };
    cookies.start_session(&app, &client, &user, remember).await?;
    // A path outside the console belongs to DeerFlow's web app, which is entered through its own callback page.
    let destination = if next.starts_with(CONSOLE) {
        next.to_owned()
    } else {
        format!("/auth/callback?next={}", utf8_percent_encode(next, NON_ALPHANUMERIC))
    };
    Ok((cookies, Redirect::to(&destination)))
}

/// Redeems the code, and returns the user whom the ID token names.
async fn identify(
    app: &App,
    jwt: &JwtConfig,
    oidc_client: &OidcClient,
    client: &Client,
    verifier: &Token,
    query: CallbackQuery,
) -> Result<ProviderUser, String> {
    if query.state != Some(verifier.derive("state")) {
        return Err("the provider's answer belongs to another sign-in".to_owned());
    }
    let Some(code) = &query.code else {
        return Err(format!("the provider refused: {}", query.error.unwrap_or_default()));
    };
    let provider = app.token_verifier().provider();
    let discovery = provider.discover(&jwt.issuer).await?;
    let redirect_uri = redirect_uri(oidc_client, client);
    let grant = Grant {
        code,
        verifier: verifier.expose(),
        redirect_uri: &redirect_uri,
    };
    let tokens = provider.redeem(&discovery, oidc_client, grant).await?;
    let nonce = verifier.derive("nonce");
    let claims = app
        .token_verifier()
        .id_token(&tokens.id_token, jwt, &oidc_client.id, &nonce)
        .await;
    let claims = claims.map_err(|error| error.detail().to_owned())?;
    let mut email = claims.text("email").map(str::to_owned);
    // The address is only shown to the user, so signing in does not depend on getting it.
    if email.is_none() {
        match provider.user_info(&discovery, &tokens.access_token).await {
            Ok(info) => email = info.get("email").and_then(Value::as_str).map(str::to_owned),
            Err(reason) => tracing::warn!("a user's e-mail address could not be fetched: {reason}"),
        }
    }
    Ok(ProviderUser {
        issuer: jwt.issuer.clone(),
        subject: claims.sub,
        email,
    })
}

fn provider_config(app: &App, provider: &str) -> Result<(JwtConfig, OidcClient)> {
    let jwt = app.config().auth.as_ref().and_then(|auth| auth.jwt.clone());
    if provider == PROVIDER_ID
        && let Some(jwt) = jwt
        && let Some(client) = jwt.client.clone()
    {
        return Ok((jwt, client));
    }
    Err(ApiError::not_found(format!(
        "There is no sign-in provider `{provider}`"
    )))
}

/// Returns the callback URL. A forged `Host` is harmless here, because the provider redirects only to registered URLs.
fn redirect_uri(oidc_client: &OidcClient, client: &Client) -> String {
    let from_request = || format!("{}/api/v1/auth/callback/{PROVIDER_ID}", client.base_url());
    oidc_client.redirect_uri.clone().unwrap_or_else(from_request)
}

/// Returns `next` if it is a path on this site, and otherwise the root. Browsers read `//` and `/\` as another host.
fn local_path(next: Option<&str>) -> &str {
    let is_local = |path: &&str| {
        path.starts_with('/')
            && !path.starts_with("//")
            && path.len() <= MAX_NEXT_BYTES
            && path.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\')
    };
    next.filter(is_local).unwrap_or("/")
}

/// Logs why the sign-in failed, and redirects to the sign-in page of the console or of DeerFlow's web app, whichever
/// `next` belongs to.
fn failure_redirect(next: &str, reason: &str) -> Redirect {
    tracing::warn!("single sign-on failed: {reason}");
    let page = if next.starts_with(CONSOLE) { CONSOLE } else { "/login" };
    Redirect::to(&format!("{page}?error=sso_failed"))
}

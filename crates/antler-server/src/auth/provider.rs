//! Requests to the OpenID Connect provider. Errors are strings for the log. They omit the request's URL, which may
//! contain a secret.

use std::time::Duration;

use antler_config::OidcClient;
use antler_net::{Clients, error_chain};
use antler_protocol::JsonObject;
use antler_protocol::text::head;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Method, RequestBuilder, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ERROR_CHARS: usize = 300;
/// OAuth requires a client's id and secret to be URL-encoded before they are used for Basic authentication.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Default)]
pub(super) struct Provider {
    clients: Clients,
}

/// The discovery document. A provider that only issues bearer tokens may list no endpoints.
#[derive(Deserialize)]
pub(super) struct Discovery {
    pub(super) jwks_uri: String,
    pub(super) authorization_endpoint: Option<String>,
    token_endpoint: Option<String>,
    userinfo_endpoint: Option<String>,
    token_endpoint_auth_methods_supported: Option<Vec<String>>,
}

/// An authorization code grant. It proves to the provider that a user signed in, and that this server began the
/// sign-in.
pub(super) struct Grant<'a> {
    pub(super) code: &'a str,
    pub(super) verifier: &'a str,
    pub(super) redirect_uri: &'a str,
}

#[derive(Deserialize)]
pub(super) struct Tokens {
    pub(super) id_token: String,
    pub(super) access_token: String,
}

impl Provider {
    pub(super) async fn discover(&self, issuer: &str) -> Result<Discovery, String> {
        let issuer = issuer.trim_end_matches('/');
        self.get(&format!("{issuer}/.well-known/openid-configuration")).await
    }

    pub(super) async fn get<T: DeserializeOwned>(&self, url: &str) -> Result<T, String> {
        send(self.request(Method::GET, url).await?).await
    }

    pub(super) async fn redeem(
        &self,
        discovery: &Discovery,
        client: &OidcClient,
        grant: Grant<'_>,
    ) -> Result<Tokens, String> {
        let endpoint = discovery
            .token_endpoint
            .as_deref()
            .ok_or("the provider's discovery document has no token_endpoint")?;
        let mut request = self.request(Method::POST, endpoint).await?;
        let mut form = vec![
            ("grant_type", "authorization_code"),
            ("code", grant.code),
            ("code_verifier", grant.verifier),
            ("redirect_uri", grant.redirect_uri),
        ];
        let methods = discovery.token_endpoint_auth_methods_supported.as_ref();
        let takes_basic = methods.is_none_or(|methods| methods.iter().any(|method| method == "client_secret_basic"));
        match &client.secret {
            Some(secret) if takes_basic => {
                let encode = |text| utf8_percent_encode(text, RESERVED);
                request = request.basic_auth(encode(&client.id), Some(encode(secret.expose())));
            }
            Some(secret) => form.extend([("client_id", client.id.as_str()), ("client_secret", secret.expose())]),
            None => form.push(("client_id", &client.id)),
        }
        send(request.form(&form)).await
    }

    /// Returns the user's claims, which are empty if the provider has no `userinfo_endpoint`.
    pub(super) async fn user_info(&self, discovery: &Discovery, access_token: &str) -> Result<JsonObject, String> {
        match &discovery.userinfo_endpoint {
            Some(endpoint) => send(self.request(Method::GET, endpoint).await?.bearer_auth(access_token)).await,
            None => Ok(JsonObject::new()),
        }
    }

    async fn request(&self, method: Method, url: &str) -> Result<RequestBuilder, String> {
        let url = Url::parse(url).map_err(|error| format!("`{url}`: {error}"))?;
        let client = self.clients.for_url(&url).await.map_err(|error| error.to_string())?;
        Ok(client.request(method, url).timeout(REQUEST_TIMEOUT))
    }
}

async fn send<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, String> {
    let describe = |error: reqwest::Error| error_chain(&error.without_url());
    let response = request.send().await.map_err(describe)?;
    let status = response.status();
    if !status.is_success() {
        let body = response.text().await.map_err(describe)?;
        return Err(format!(
            "the provider answered {status}: {}",
            head(body.trim(), MAX_ERROR_CHARS)
        ));
    }
    response.json().await.map_err(describe)
}

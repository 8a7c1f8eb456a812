//! The `auth` section: who may call the server.

use crate::error::Result;
use crate::section::Section;
use crate::{QuotasConfig, Secret, web_url};

#[derive(Debug, Clone, PartialEq)]
pub struct AuthConfig {
    pub api_keys: Vec<ApiKey>,
    pub jwt: Option<JwtConfig>,
    pub accounts: Option<AccountsConfig>,
    pub quotas: QuotasConfig,
}

/// The settings for signing in with an e-mail address and a password.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AccountsConfig {
    /// Whether anyone who reaches the server may create an account.
    pub registration: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ApiKey {
    pub key: Secret,
    pub user: String,
    pub admin: bool,
}

/// The settings for accepting bearer tokens from an OpenID Connect provider. A token's `sub` claim identifies the user.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct JwtConfig {
    pub issuer: String,
    pub audience: String,
    /// If this is absent, the address comes from the issuer's discovery document.
    pub jwks_url: Option<String>,
    /// The `sub` claims of the users who are admins.
    pub admins: Vec<String>,
    pub client: Option<OidcClient>,
}

/// Antler's registration as a client of the provider, which turns on single sign-on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OidcClient {
    pub id: String,
    /// A public client has no secret, and relies on PKCE alone.
    pub secret: Option<Secret>,
    /// The provider's name on the sign-in button.
    pub display_name: String,
    /// If this is absent, the address is built from the request's headers.
    pub redirect_uri: Option<String>,
}

impl AuthConfig {
    /// An `auth` section with no sign-in method is an error. It does not disable authentication, because whoever wrote
    /// the section meant to restrict access.
    pub(crate) fn read(root: &mut Section) -> Result<Option<Self>> {
        let auth = root.section("auth", |auth| {
            Ok(Self {
                api_keys: read_keys(auth)?,
                jwt: auth.optional("jwt", JwtConfig::read)?,
                accounts: AccountsConfig::read(auth)?,
                quotas: auth.section("quotas", QuotasConfig::read)?,
            })
        })?;
        if !root.has("auth") {
            return Ok(None);
        }
        if auth.api_keys.is_empty() && auth.jwt.is_none() && auth.accounts.is_none() {
            return Err(root.error(
                "auth",
                "needs `api_keys`, `jwt` or `accounts`; remove the section to run without authentication",
            ));
        }
        Ok(Some(auth))
    }
}

fn read_keys(auth: &mut Section) -> Result<Vec<ApiKey>> {
    let mut seen = Vec::new();
    auth.list("api_keys", |entry| {
        // The key is trimmed, because a pasted key often has surrounding whitespace, which an HTTP header cannot carry.
        let key = Secret::new(required_trimmed(entry, "key")?);
        if seen.contains(&key) {
            return Err(entry.error("key", "an earlier entry has the same key"));
        }
        seen.push(key.clone());
        Ok(ApiKey {
            key,
            user: required_trimmed(entry, "user")?,
            admin: entry.flag("admin")?.unwrap_or(false),
        })
    })
}

impl AccountsConfig {
    /// An `accounts:` key with no value is enough to turn accounts on.
    fn read(auth: &mut Section) -> Result<Option<Self>> {
        let registration = auth.section("accounts", |accounts| accounts.flag("registration"))?;
        Ok(auth.has("accounts").then_some(Self {
            registration: registration.unwrap_or(false),
        }))
    }
}

impl OidcClient {
    fn read(jwt: &mut Section) -> Result<Option<Self>> {
        let secret = jwt.text("client_secret")?;
        let display_name = jwt.text("display_name")?;
        let redirect_uri = jwt.text("redirect_uri")?;
        if let Some(uri) = &redirect_uri {
            web_url(uri).map_err(|reason| jwt.error("redirect_uri", reason))?;
        }
        if jwt.value("client_id").is_none() && secret.is_none() && redirect_uri.is_none() {
            return Ok(None);
        }
        Ok(Some(Self {
            id: required_trimmed(jwt, "client_id")?,
            secret: secret.map(|secret| Secret::new(secret.trim())),
            display_name: display_name.unwrap_or_else(|| "single sign-on".to_owned()),
            redirect_uri,
        }))
    }
}

impl JwtConfig {
    fn read(section: &mut Section) -> Result<Self> {
        let client = OidcClient::read(section)?;
        Ok(Self {
            issuer: required_trimmed(section, "issuer")?,
            audience: match &client {
                Some(client) if section.value("audience").is_none() => client.id.clone(),
                _ => required_trimmed(section, "audience")?,
            },
            jwks_url: section.text("jwks_url")?,
            admins: section.texts("admins")?.unwrap_or_default(),
            client,
        })
    }
}

fn required_trimmed(section: &mut Section, name: &'static str) -> Result<String> {
    match section.required_text(name)?.trim() {
        "" => Err(section.error(name, "must not be empty")),
        trimmed => Ok(trimmed.to_owned()),
    }
}

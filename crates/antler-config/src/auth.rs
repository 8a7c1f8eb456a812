//! The `auth` section: who may call the server.

use crate::Secret;
use crate::error::Result;
use crate::section::Section;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AuthConfig {
    pub api_keys: Vec<ApiKey>,
    pub jwt: Option<JwtConfig>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ApiKey {
    pub key: Secret,
    pub user: String,
    pub admin: bool,
}

/// Bearer tokens of an OpenID Connect provider. A token's `sub` is its user.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct JwtConfig {
    pub issuer: String,
    pub audience: String,
    /// If this is absent, the address comes from the issuer's discovery document.
    pub jwks_url: Option<String>,
    /// The `sub`s that are admins.
    pub admins: Vec<String>,
}

impl AuthConfig {
    /// A section that names no key and no provider is an error, not "off", because writing it shows that access should
    /// be restricted.
    pub(crate) fn read(root: &mut Section) -> Result<Option<Self>> {
        let auth = root.section("auth", |auth| {
            Ok(Self {
                api_keys: read_keys(auth)?,
                jwt: auth.optional("jwt", JwtConfig::read)?,
            })
        })?;
        match auth {
            _ if !root.has("auth") => Ok(None),
            Self { api_keys, jwt: None } if api_keys.is_empty() => Err(root.error(
                "auth",
                "needs `api_keys` or `jwt`; remove the section to run without authentication",
            )),
            auth => Ok(Some(auth)),
        }
    }
}

fn read_keys(auth: &mut Section) -> Result<Vec<ApiKey>> {
    let mut seen = Vec::new();
    auth.list("api_keys", |entry| {
        // A header cannot carry the spaces or the line end that a copied key often comes with.
        let key = Secret::new(word(entry, "key")?);
        if seen.contains(&key) {
            return Err(entry.error("key", "an earlier entry has the same key"));
        }
        seen.push(key.clone());
        Ok(ApiKey {
            key,
            user: word(entry, "user")?,
            admin: entry.flag("admin")?.unwrap_or(false),
        })
    })
}

impl JwtConfig {
    fn read(section: &mut Section) -> Result<Self> {
        Ok(Self {
            issuer: word(section, "issuer")?,
            audience: word(section, "audience")?,
            jwks_url: section.text("jwks_url")?,
            admins: section.texts("admins")?.unwrap_or_default(),
        })
    }
}

fn word(section: &mut Section, name: &'static str) -> Result<String> {
    match section.required_text(name)?.trim() {
        "" => Err(section.error(name, "must not be empty")),
        word => Ok(word.to_owned()),
    }
}

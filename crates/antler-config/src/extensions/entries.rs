//! Converts an MCP server's stored entry to the form that API clients see, and back. Secrets and unknown keys are
//! hidden from clients, and are preserved when a client saves the entry.

use serde_json::{Value, json};
use url::{Position, Url};

use super::Object;
use crate::mcp::implied_type;
use crate::tool_filter::{ALLOW_KEYS, DENY_KEYS};

const MASK: &str = "***";
const SECRET_KEYS: [&str; 5] = ["env", "headers", "client_secret", "refresh_token", "extra_token_params"];

fn server_defaults() -> Value {
    json!({
        "enabled": true, "type": null, "command": null, "args": [], "env": {}, "url": null, "headers": {},
        "oauth": null, "description": "",
        "tool_name_prefix": true, "tool_call_timeout": null, "session_init_timeout": null,
    })
}

fn oauth_defaults() -> Value {
    json!({
        "enabled": true, "token_url": null, "grant_type": "client_credentials", "client_id": null,
        "client_secret": null, "refresh_token": null, "scope": null, "audience": null,
        "token_field": "access_token", "token_type_field": "token_type", "expires_in_field": "expires_in",
        "default_token_type": "Bearer", "refresh_skew_seconds": 60, "extra_token_params": {},
    })
}

/// Returns the entry with its secrets masked. Unknown keys are omitted, because any of them might hold a secret.
pub(super) fn for_client(stored: &Value) -> Value {
    let mut entry = with_defaults(server_defaults(), stored);
    if entry["type"].is_null() {
        let implied = implied_type(!stored["command"].is_null(), !stored["url"].is_null());
        entry["type"] = implied.into();
    }
    // These keys have no default, so they are shown only if they are stored. If a client saves the entry without them,
    // `preserve_unknown_keys` restores them.
    for key in ALLOW_KEYS.into_iter().chain(DENY_KEYS).chain(["cwd"]) {
        if let Some(value) = stored.get(key) {
            entry[key] = value.clone();
        }
    }
    entry
}

/// Replaces each value of `defaults` for which `stored` has a value, and masks the secrets among them.
fn with_defaults(mut defaults: Value, stored: &Value) -> Value {
    for (key, value) in defaults.as_object_mut().into_iter().flatten() {
        *value = match (key.as_str(), &stored[key]) {
            (_, Value::Null) => continue,
            ("oauth", oauth) => with_defaults(oauth_defaults(), oauth),
            ("url" | "token_url", Value::String(url)) => masked_url(url).into(),
            (key, secret) if SECRET_KEYS.contains(&key) => masked(secret),
            (_, plain) => plain.clone(),
        };
    }
    defaults
}

fn masked(value: &Value) -> Value {
    match value {
        Value::Object(fields) => fields
            .iter()
            .map(|(name, field)| (name.clone(), masked(field)))
            .collect(),
        // A value that begins with `$` names an environment variable, so it is not itself a secret.
        Value::String(text) if text.is_empty() || text.starts_with('$') => value.clone(),
        _ => MASK.into(),
    }
}

/// Masks a URL's credentials, and also its query, since many hosted servers take their API key there.
fn masked_url(text: &str) -> String {
    let Ok(url) = Url::parse(text) else {
        return text.to_owned();
    };
    let credentials = if url[Position::BeforeUsername..Position::BeforeHost].is_empty() {
        ""
    } else {
        "***@"
    };
    let query = if url.query().is_none() { "" } else { "?***" };
    if credentials.is_empty() && query.is_empty() {
        return text.to_owned();
    }
    format!(
        "{}://{credentials}{}{query}",
        url.scheme(),
        &url[Position::BeforeHost..Position::AfterPath]
    )
}

/// Returns the entry to store when a client replaces `stored` with `entry`. If the client sent a mask (`***`) where
/// there is no stored value to restore, the error is the name of that key.
pub(super) fn from_client(mut entry: Value, stored: &Value) -> Result<Value, String> {
    unmask(&mut entry, &for_client(stored), stored, "")?;
    if let Some(oauth) = entry.get_mut("oauth").and_then(Value::as_object_mut) {
        preserve_unknown_keys(oauth, &stored["oauth"], &oauth_defaults());
    }
    if let Some(fields) = entry.as_object_mut() {
        preserve_unknown_keys(fields, stored, &server_defaults());
    }
    Ok(entry)
}

/// Replaces each masked value in `sent` with the stored value. `shown` is `stored` as clients see it, and a masked
/// value that differs from it is an error.
fn unmask(sent: &mut Value, shown: &Value, stored: &Value, key: &str) -> Result<(), String> {
    match sent {
        Value::Object(fields) => fields
            .iter_mut()
            .try_for_each(|(name, field)| unmask(field, &shown[name], &stored[name], &format!("{key}.{name}"))),
        Value::String(text) if text == MASK || (key.ends_with("url") && text.contains(MASK)) => {
            if sent != shown {
                return Err(key.to_owned());
            }
            *sent = stored.clone();
            Ok(())
        }
        _ => Ok(()),
    }
}

fn preserve_unknown_keys(entry: &mut Object, stored: &Value, known: &Value) {
    for (key, value) in stored.as_object().into_iter().flatten() {
        if known.get(key).is_none() {
            entry.entry(key).or_insert_with(|| value.clone());
        }
    }
}

//! Which web pages and host names may reach the server.
//!
//! Any client of the server can run shell commands, and any page in the user's browser can send requests to loopback.
//! CORS alone would only hide the response, so a request with an unknown `Origin` is rejected. An unknown `Host` is
//! rejected too, which prevents DNS rebinding.
//!
//! With authentication on, neither header is checked here, because another site's page has no API key and no CSRF
//! token. CORS still decides who may read the response.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use antler_config::{CorsConfig, Project};
use axum::extract::{Request, State};
use axum::http::header::{HOST, ORIGIN};
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, Uri};
use axum::middleware::Next;
use axum::response::Response;
use regex::Regex;
use tower_http::cors::{AllowHeaders, AllowMethods, AllowOrigin, CorsLayer};

use crate::App;
use crate::error::{ApiError, Result};

const ORIGINS_VARIABLE: &str = "CORS_ORIGINS";
const HOSTS_VARIABLE: &str = "ANTLER_ALLOWED_HOSTS";
/// Response headers that a page may read. The SDKs take a run's id, and where to reconnect, from them.
const EXPOSED_HEADERS: [&str; 6] = [
    "content-location",
    "location",
    "x-pagination-next",
    "x-pagination-total",
    "content-disposition",
    "x-request-id",
];

pub struct Access {
    pub(crate) allowed: Arc<Allowlist>,
    pub(crate) cors: CorsLayer,
}

/// The origins and hosts that are allowed in addition to loopback.
pub(crate) struct Allowlist {
    origins: Vec<String>,
    origin_pattern: Option<Regex>,
    hosts: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("langgraph.json: http.cors.{key}: {reason}")]
pub struct InvalidAccess {
    key: &'static str,
    reason: String,
}

impl Access {
    pub fn new(project: &Project) -> Result<Self, InvalidAccess> {
        let config = project.cors.clone().unwrap_or_default();
        let entries_of = |variable| project.env.get(variable).into_iter().flat_map(|list| list.split(','));
        let normalize = |entry: &str| {
            let entry = entry.trim().trim_end_matches('/').to_lowercase();
            if entry.is_empty() { None } else { Some(entry) }
        };
        let pattern = config
            .allow_origin_regex
            .as_ref()
            .map(|pattern| Regex::new(&format!("^(?:{pattern})$")));
        let allowed = Arc::new(Allowlist {
            origins: entries_of(ORIGINS_VARIABLE)
                .chain(config.allow_origins.iter().map(String::as_str))
                .filter_map(normalize)
                .collect(),
            origin_pattern: pattern
                .transpose()
                .map_err(|error| invalid("allow_origin_regex", error))?,
            hosts: entries_of(HOSTS_VARIABLE).filter_map(normalize).collect(),
        });
        Ok(Self {
            cors: cors_layer(&config, allowed.clone())?,
            allowed,
        })
    }
}

pub(crate) async fn check_host_and_origin(
    State((allowed, app)): State<(Arc<Allowlist>, App)>,
    request: Request,
    next: Next,
) -> Result<Response> {
    if !app.has_authentication() {
        allowed
            .check(request.headers())
            .map_err(|detail| ApiError::new(StatusCode::FORBIDDEN, detail))?;
    }
    Ok(next.run(request).await)
}

impl Allowlist {
    fn check(&self, headers: &HeaderMap) -> Result<(), String> {
        let host = headers.get(HOST).map(lowercase_text);
        if let Some(host) = host.as_ref().filter(|host| !self.allows_host(host)) {
            return Err(format!(
                "The host `{host}` is not allowed; add its name to {HOSTS_VARIABLE}"
            ));
        }
        match headers.get(ORIGIN).map(lowercase_text) {
            Some(origin) if !self.allows_origin(&origin, host.as_deref()) => Err(format!(
                "The origin `{origin}` is not allowed; add it to {ORIGINS_VARIABLE}"
            )),
            _ => Ok(()),
        }
    }

    /// Any IP address is allowed, because DNS rebinding needs a host name.
    fn allows_host(&self, host: &str) -> bool {
        let Some(name) = host_name(host) else {
            return false;
        };
        let matches_host = |allowed: &String| allowed == "*" || *allowed == name || allowed == host;
        let is_on_host = |origin: &String| host_name(origin).as_ref() == Some(&name);
        is_loopback(&name)
            || name.parse::<IpAddr>().is_ok()
            || self.hosts.iter().any(matches_host)
            || self.origins.iter().any(is_on_host)
    }

    pub(crate) fn allows_origin(&self, origin: &str, host: Option<&str>) -> bool {
        let is_same_origin = origin
            .split_once("://")
            .is_some_and(|(_, authority)| Some(authority) == host);
        host_name(origin).is_some_and(|name| is_loopback(&name))
            || is_same_origin
            || self.origins.iter().any(|allowed| allowed == "*" || allowed == origin)
            || self
                .origin_pattern
                .as_ref()
                .is_some_and(|pattern| pattern.is_match(origin))
    }
}

pub(crate) fn lowercase_text(header: &HeaderValue) -> String {
    String::from_utf8_lossy(header.as_bytes()).to_lowercase()
}

/// The name or address in a `Host` or an `Origin`.
pub(crate) fn host_name(header: &str) -> Option<String> {
    Some(header.parse::<Uri>().ok()?.host()?.trim_matches(['[', ']']).to_owned())
}

pub(crate) fn is_loopback(name: &str) -> bool {
    name == "localhost"
        || name.ends_with(".localhost")
        || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

fn cors_layer(config: &CorsConfig, allowed: Arc<Allowlist>) -> Result<CorsLayer, InvalidAccess> {
    let exposed = parse_unless_wildcard::<HeaderName>("expose_headers", &config.expose_headers)?.unwrap_or_default();
    Ok(CorsLayer::new()
        .allow_origin(AllowOrigin::predicate(move |origin, _| {
            allowed.allows_origin(&lowercase_text(origin), None)
        }))
        .allow_methods(
            parse_unless_wildcard::<Method>("allow_methods", &config.allow_methods)?
                .map_or_else(AllowMethods::mirror_request, AllowMethods::list),
        )
        .allow_headers(
            parse_unless_wildcard("allow_headers", &config.allow_headers)?
                .map_or_else(AllowHeaders::mirror_request, AllowHeaders::list),
        )
        .allow_credentials(config.allow_credentials)
        .allow_private_network(true)
        .expose_headers(
            EXPOSED_HEADERS
                .map(HeaderName::from_static)
                .into_iter()
                .chain(exposed)
                .collect::<Vec<_>>(),
        )
        .max_age(config.max_age.unwrap_or(Duration::from_secs(600))))
}

/// Parses each entry. Returns `None`, which allows everything, if the list is empty or contains `*`.
fn parse_unless_wildcard<T: std::str::FromStr<Err: ToString>>(
    key: &'static str,
    list: &[String],
) -> Result<Option<Vec<T>>, InvalidAccess> {
    if list.is_empty() || list.iter().any(|entry| entry == "*") {
        return Ok(None);
    }
    list.iter()
        .map(|entry| entry.parse().map_err(|error| invalid(key, error)))
        .collect::<Result<_, _>>()
        .map(Some)
}

fn invalid(key: &'static str, reason: impl ToString) -> InvalidAccess {
    InvalidAccess {
        key,
        reason: reason.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_and_configured_hosts_and_origins_are_allowed() {
        let allowed = Allowlist {
            origins: vec!["https://studio.example".into()],
            origin_pattern: Some(Regex::new(r"^(?:https://\w+\.team\.example)$").unwrap()),
            hosts: vec!["agent.example".into()],
        };
        for (host, origin, expected) in [
            ("127.0.0.1:8000", None, true),
            ("[::1]:8000", Some("http://localhost:3000"), true),
            ("localhost", Some("https://studio.example"), true),
            ("localhost", Some("https://app.team.example"), true),
            ("agent.example:8443", Some("https://agent.example:8443"), true),
            ("localhost", Some("https://stranger.example"), false),
            ("localhost", Some("https://localhost.stranger.example"), false),
            ("localhost", Some("https://app.team.example.stranger.example"), false),
            ("localhost", Some("null"), false),
            ("stranger.example", None, false),
            ("stranger.example", Some("http://stranger.example"), false),
        ] {
            let headers = [(HOST, Some(host)), (ORIGIN, origin)];
            let headers = headers
                .into_iter()
                .filter_map(|(name, value)| Some((name, value?.parse().unwrap())))
                .collect();
            assert_eq!(allowed.check(&headers).is_ok(), expected, "{host} {origin:?}");
        }
    }
}

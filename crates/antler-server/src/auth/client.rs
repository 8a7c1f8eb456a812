//! Determines where a sign-in request comes from, using its connection and its proxy headers.

use std::net::{IpAddr, SocketAddr};

use axum::extract::FromRequestParts;
use axum::http::header::{HOST, ORIGIN};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, Version};

use crate::access::{Allowlist, host_name, is_loopback, lowercase_text};
use crate::connection::Peer;
use crate::error::{ApiError, Result};
use crate::proxy_headers::{entries, is_forwarded_from_https};

/// The headers whose comma-separated entries each name a host or an address that the request came through.
const ADDRESS_HEADERS: [&str; 7] = [
    "host",
    "origin",
    "x-forwarded-for",
    "x-forwarded-host",
    "x-real-ip",
    "cf-connecting-ip",
    "true-client-ip",
];

pub(super) struct Client {
    peer: IpAddr,
    version: Version,
    headers: HeaderMap,
}

impl<S: Sync> FromRequestParts<S> for Client {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let Peer(peer) = *parts
            .extensions
            .get()
            .ok_or_else(|| ApiError::internal("a request has no peer"))?;
        Ok(Self {
            peer,
            version: parts.version,
            headers: parts.headers.clone(),
        })
    }
}

impl Client {
    pub(super) fn headers(&self) -> &HeaderMap {
        &self.headers
    }

    /// The address that sign-in attempts are rate-limited by. A peer on a private network may be a proxy, which appends
    /// its client's address to `X-Forwarded-For`. Earlier entries are not trusted, because the client can forge them.
    pub(super) fn address(&self) -> IpAddr {
        let is_private_peer = match self.peer {
            IpAddr::V4(peer) => peer.is_loopback() || peer.is_private(),
            IpAddr::V6(peer) => peer.is_loopback() || peer.is_unique_local(),
        };
        match entries(&self.headers, "x-forwarded-for")
            .last()
            .and_then(|entry| parse_address(entry))
        {
            Some(forwarded) if is_private_peer => forwarded,
            _ => self.peer,
        }
    }

    /// Whether the peer, and every host and address in the request's headers, is on this machine. An HTTP/1.0 request
    /// never counts as local, because it may come from a remote client through nginx: by default, nginx forwards
    /// requests as HTTP/1.0 and hides the client's address and `Host`. No browser uses HTTP/1.0.
    pub(super) fn is_local(&self) -> bool {
        // An entry of `Forwarded` looks like `for="[::1]:4711";proto=http;host=localhost`.
        let forwarded_entries = entries(&self.headers, "forwarded");
        let mut forwarded_addresses = forwarded_entries
            .iter()
            .flat_map(|entry| entry.split(';'))
            .filter_map(|pair| pair.trim().split_once('='))
            .filter(|(key, _)| matches!(*key, "for" | "host"))
            .map(|(_, value)| value.trim_matches('"'));
        self.peer.is_loopback()
            && self.version != Version::HTTP_10
            && self.headers.contains_key(HOST)
            && ADDRESS_HEADERS
                .iter()
                .flat_map(|name| entries(&self.headers, name))
                .all(|entry| is_loopback_entry(&entry))
            && forwarded_addresses.all(is_loopback_entry)
    }

    pub(super) fn uses_https(&self) -> bool {
        is_forwarded_from_https(&self.headers)
            || entries(&self.headers, "origin")
                .first()
                .is_some_and(|origin| origin.starts_with("https://"))
    }

    /// The scheme and the host at which the browser sees this server.
    pub(super) fn base_url(&self) -> String {
        let scheme = if self.uses_https() { "https" } else { "http" };
        format!("{scheme}://{}", public_host(&self.headers).unwrap_or_default())
    }
}

/// Rejects a request from another site's page. Signing in and out need no CSRF token, so such a page could otherwise
/// sign the browser in to an attacker's account.
pub(super) fn check_origin(headers: &HeaderMap, allowed: &Allowlist) -> Result<()> {
    let Some(origin) = headers.get(ORIGIN).map(lowercase_text) else {
        return Ok(());
    };
    // The browser sets `Sec-Fetch-Site` itself, so it is right even if a proxy has rewritten `Host`.
    let is_same_origin = headers.get("sec-fetch-site").is_some_and(|site| site == "same-origin");
    if is_same_origin || allowed.allows_origin(&origin, public_host(headers).as_deref()) {
        return Ok(());
    }
    Err(ApiError::new(
        StatusCode::FORBIDDEN,
        format!("The origin `{origin}` may not sign in or out; add it to CORS_ORIGINS"),
    ))
}

fn public_host(headers: &HeaderMap) -> Option<String> {
    entries(headers, "x-forwarded-host")
        .into_iter()
        .chain(entries(headers, "host"))
        .next()
}

/// Parses an address, with or without a port.
fn parse_address(text: &str) -> Option<IpAddr> {
    let address = text
        .parse()
        .or_else(|_| text.parse().map(|socket: SocketAddr| socket.ip()));
    address.ok().map(|address: IpAddr| address.to_canonical())
}

fn is_loopback_entry(entry: &str) -> bool {
    match parse_address(entry) {
        Some(address) => address.is_loopback(),
        None => host_name(entry).is_some_and(|name| is_loopback(&name)),
    }
}

#[cfg(test)]
mod tests {
    use axum::http::HeaderName;

    use super::*;

    fn client(peer: &str, headers: &[(&'static str, &str)]) -> Client {
        let headers = [("host", "localhost:3000")].iter().chain(headers);
        Client {
            peer: peer.parse().unwrap(),
            version: Version::HTTP_11,
            headers: headers
                .map(|(name, value)| (HeaderName::from_static(name), value.parse().unwrap()))
                .collect(),
        }
    }

    #[test]
    fn one_address_that_is_not_loopback_makes_a_client_remote() {
        for (name, value, expected) in [
            ("origin", "http://[::1]:3000", true),
            ("x-forwarded-for", "::ffff:127.0.0.1, ::1, 127.0.0.1:80", true),
            ("forwarded", r#"for="[::1]:4711";proto=http;host=localhost"#, true),
            ("origin", "null", false),
            ("host", "agent.example", false),
            ("x-forwarded-for", "127.0.0.1, 192.0.2.1", false),
            ("x-forwarded-for", "unknown", false),
            ("x-forwarded-host", "localhost.example", false),
            ("x-real-ip", "10.0.0.1", false),
            ("forwarded", "for=127.0.0.1, proto=http; For=192.0.2.1", false),
        ] {
            assert_eq!(
                client("127.0.0.1", &[(name, value)]).is_local(),
                expected,
                "{name}: {value}"
            );
        }
        assert!(!client("192.0.2.1", &[]).is_local());
        assert!(
            !Client {
                version: Version::HTTP_10,
                ..client("::1", &[])
            }
            .is_local()
        );
    }

    #[test]
    fn x_forwarded_for_is_trusted_only_from_a_private_peer() {
        let forwarded = [("x-forwarded-for", "198.51.100.1, 198.51.100.2")];
        assert_eq!(client("10.0.0.1", &forwarded).address().to_string(), "198.51.100.2");
        assert_eq!(client("192.0.2.1", &forwarded).address().to_string(), "192.0.2.1");
    }
}

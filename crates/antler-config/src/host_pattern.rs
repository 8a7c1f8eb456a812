//! An entry of `sandbox.allowed_hosts`.

use std::fmt;
use std::net::Ipv6Addr;
use std::num::NonZeroU16;
use std::str::FromStr;

use url::Host;

/// A host name, `*.domain` or an IP address, with an optional port.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HostPattern {
    hosts: Hosts,
    /// `None` allows every port.
    port: Option<NonZeroU16>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Hosts {
    Exact(Host),
    /// All subdomains of this domain, at any depth, but not the domain itself.
    SubdomainsOf(String),
}

#[derive(Debug, thiserror::Error)]
#[error(
    "`{0}` is not a name, `*.domain` or an address with an optional port, such as pypi.org, \"*.example.com\" or \
     10.0.0.5:8080"
)]
pub struct InvalidHostPattern(String);

impl HostPattern {
    pub fn matches(&self, host: &Host, port: u16) -> bool {
        let host_matches = match (&self.hosts, canonical(host.clone())) {
            (Hosts::Exact(allowed), host) => *allowed == host,
            (Hosts::SubdomainsOf(domain), Host::Domain(name)) => {
                name.strip_suffix(domain).is_some_and(|rest| rest.ends_with('.'))
            }
            (Hosts::SubdomainsOf(_), _) => false,
        };
        host_matches && self.port.is_none_or(|allowed| allowed.get() == port)
    }

    fn parse(text: &str) -> Option<Self> {
        if let Ok(address) = text.parse::<Ipv6Addr>() {
            return Self::parse(&format!("[{address}]"));
        }
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if !text.ends_with(']') => (host, Some(port.parse().ok()?)),
            _ => (text, None),
        };
        let hosts = match host.strip_prefix("*.") {
            None => Hosts::Exact(parse_host(host)?),
            Some(parent) => match parse_host(parent)? {
                Host::Domain(domain) => Hosts::SubdomainsOf(domain),
                Host::Ipv4(_) | Host::Ipv6(_) => return None,
            },
        };
        Some(Self { hosts, port })
    }
}

/// Parses a host more strictly than a URL parser does. Characters such as `*` and `,` are valid in a URL's host, but
/// are always a mistake here.
fn parse_host(text: &str) -> Option<Host> {
    let is_label = |label: &str| {
        !label.is_empty()
            && label
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'))
    };
    match canonical(Host::parse(text).ok()?) {
        Host::Domain(name) if !name.split('.').all(is_label) => None,
        host => Some(host),
    }
}

/// Normalises a parsed host: removes a name's trailing dot, and converts an IPv4-mapped IPv6 address to IPv4.
fn canonical(host: Host) -> Host {
    match host {
        Host::Domain(name) => Host::Domain(name.trim_end_matches('.').to_owned()),
        Host::Ipv6(address) => address.to_ipv4_mapped().map_or(host, Host::Ipv4),
        Host::Ipv4(_) => host,
    }
}

impl FromStr for HostPattern {
    type Err = InvalidHostPattern;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::parse(text.trim()).ok_or_else(|| InvalidHostPattern(text.to_owned()))
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.hosts {
            Hosts::Exact(host) => write!(f, "{host}")?,
            Hosts::SubdomainsOf(domain) => write!(f, "*.{domain}")?,
        }
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_its_hosts_however_they_are_spelled() {
        for (pattern, host, port, expected) in [
            ("Example.com", "EXAMPLE.com.", 22, true),
            ("example.com", "a.example.com", 443, false),
            ("example.com:443", "example.com", 443, true),
            ("example.com:443", "example.com", 80, false),
            ("*.example.com", "a.b.example.com", 443, true),
            ("*.example.com", "example.com", 443, false),
            ("*.example.com", "badexample.com", 443, false),
            ("*.example.com", "a.example.com.example.org", 443, false),
            ("bücher.example", "xn--bcher-kva.example", 443, true),
            ("10.0.0.5", "[::ffff:10.0.0.5]", 80, true),
            ("10.0.0.5", "10.0.0.50", 80, false),
            ("fd00::5", "[fd00:0::5]", 80, true),
            ("[fd00::5]:80", "[fd00::5]", 81, false),
        ] {
            let matches = pattern
                .parse::<HostPattern>()
                .unwrap()
                .matches(&Host::parse(host).unwrap(), port);
            assert_eq!(matches, expected, "{pattern} {host}:{port}");
        }
    }

    #[test]
    fn anything_else_is_refused() {
        for text in [
            "",
            "*",
            "*.",
            "a.*.b",
            "*.10.0.0.5",
            "https://a.b",
            "a.b/c",
            "10.0.0.0/8",
            "a.b:0",
            "a.b:",
            "a,b",
            ".a.b",
        ] {
            assert!(text.parse::<HostPattern>().is_err(), "{text}");
        }
    }
}

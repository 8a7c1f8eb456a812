//! Checks that a URL's host is allowed, both as it is written and after it is resolved.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::{Host, Url};

use crate::AddressPolicy;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{host} is a loopback, private or reserved address")]
pub struct NotPublic {
    host: String,
}

#[derive(Debug, thiserror::Error)]
pub enum LookupError {
    #[error(transparent)]
    NotPublic(#[from] NotPublic),
    #[error("{host} could not be resolved: {error}")]
    Unresolved { host: String, error: io::Error },
}

/// Returns the address of the URL's host if it needs no DNS lookup: an IP literal, or loopback for a `localhost` name.
fn literal_address(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Ipv4(ip) => Some(ip.into()),
        Host::Ipv6(ip) => Some(IpAddr::V6(ip).to_canonical()),
        Host::Domain(name) => {
            let last_label = name.trim_end_matches('.').rsplit('.').next()?;
            (last_label == "localhost").then_some(Ipv4Addr::LOCALHOST.into())
        }
    }
}

/// Rejects a non-public IP literal or a `localhost` name. Other names are checked when they are resolved.
pub fn check_host(url: &Url) -> Result<(), NotPublic> {
    AddressPolicy::default().check_host(url)
}

impl AddressPolicy {
    /// Like [`check_host`], but accepts the extra addresses that this policy allows.
    pub fn check_host(self, url: &Url) -> Result<(), NotPublic> {
        match literal_address(url) {
            Some(ip) if !self.allows(ip) => Err(NotPublic {
                host: url.host_str().unwrap_or_default().to_owned(),
            }),
            _ => Ok(()),
        }
    }

    /// The addresses of the URL's host, with its port, if every one of them is allowed.
    pub(crate) async fn resolve_url(self, url: &Url) -> Result<Vec<SocketAddr>, LookupError> {
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        self.lookup(host, url.port_or_known_default().unwrap_or_default()).await
    }

    async fn lookup(self, host: &str, port: u16) -> Result<Vec<SocketAddr>, LookupError> {
        let found = tokio::net::lookup_host((host, port)).await;
        let addresses: Vec<_> = found
            .map_err(|error| LookupError::Unresolved {
                host: host.into(),
                error,
            })?
            .collect();
        if !addresses.iter().all(|address| self.allows(address.ip())) {
            return Err(NotPublic { host: host.to_owned() }.into());
        }
        Ok(addresses)
    }
}

/// A resolver that fails with [`NotPublic`] if any of a name's addresses is not allowed. The client connects to exactly
/// the addresses that were checked, so there is no second DNS lookup that could return different ones.
impl Resolve for AddressPolicy {
    fn resolve(&self, name: Name) -> Resolving {
        let policy = *self;
        Box::pin(async move {
            match policy.lookup(name.as_str(), 0).await {
                Ok(addresses) => Ok(Box::new(addresses.into_iter()) as Addrs),
                // Callers look for this type among the causes of a request's error.
                Err(LookupError::NotPublic(refusal)) => Err(refusal.into()),
                Err(LookupError::Unresolved { error, .. }) => Err(error.into()),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_refused_however_it_is_spelled() {
        let passes = |host: &str| check_host(&format!("http://{host}/").parse().unwrap()).is_ok();
        for host in [
            "localhost",
            "LOCALHOST.",
            "a.localhost",
            "127.1",
            "2130706433",
            "0x7f.1",
            "[::1]",
            "a@10.0.0.1",
        ] {
            assert!(!passes(host), "{host}");
        }
        for host in ["example.com", "localhost.example.com", "notlocalhost", "1.0.0.1"] {
            assert!(passes(host), "{host}");
        }
    }

    #[tokio::test]
    async fn a_name_that_resolves_to_loopback_is_refused() {
        let error = AddressPolicy::default()
            .resolve("localhost".parse().unwrap())
            .await
            .err()
            .unwrap();
        assert!(error.is::<NotPublic>(), "{error}");
    }
}

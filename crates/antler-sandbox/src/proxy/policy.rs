//! Decides which addresses the proxy may connect to.

use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::sync::{Arc, OnceLock};

use antler_config::HostPattern;
use antler_net::AddressPolicy;
use url::Host;

/// The addresses that `sandbox.allowed_hosts` can allow. Link-local addresses are excluded, because cloud providers
/// serve credentials there.
const ALLOWABLE_ADDRESSES: AddressPolicy = AddressPolicy {
    loopback: true,
    private: true,
};

/// The port of the server's own API, once it listens.
#[derive(Debug, Clone, Default)]
pub(crate) struct ApiPort(Arc<OnceLock<u16>>);

impl ApiPort {
    pub(crate) fn set(&self, port: u16) {
        self.0.get_or_init(|| port);
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Refusal {
    #[error("is not in sandbox.allowed_hosts")]
    NotListed,
    #[error("leads to a private address, and that address is not in sandbox.allowed_hosts")]
    PrivateAddress,
    #[error("leads to a link-local or reserved address, which sandbox.allowed_hosts cannot allow")]
    ReservedAddress,
    #[error("leads to Antler's own API, which sandbox.allowed_hosts cannot allow")]
    OwnApi,
}

pub(crate) struct Policy {
    allowed: Vec<HostPattern>,
    api_port: ApiPort,
}

impl Policy {
    pub(crate) fn new(allowed: Vec<HostPattern>, api_port: ApiPort) -> Self {
        Self { allowed, api_port }
    }

    /// Checks a host as it is written. This comes before any lookup, because a DNS query can itself leak data.
    pub(super) fn check_host(&self, host: &Host, port: u16) -> Result<(), Refusal> {
        if self.allowed.iter().any(|pattern| pattern.matches(host, port)) {
            Ok(())
        } else {
            Err(Refusal::NotListed)
        }
    }

    /// Checks an address that an allowed host resolved to.
    pub(super) fn check_address(&self, address: SocketAddr) -> Result<(), Refusal> {
        let ip = address.ip().to_canonical();
        let as_host = match ip {
            IpAddr::V4(ip) => Host::Ipv4(ip),
            IpAddr::V6(ip) => Host::Ipv6(ip),
        };
        let is_public = AddressPolicy::default().allows(ip);
        if !ALLOWABLE_ADDRESSES.allows(ip) {
            Err(Refusal::ReservedAddress)
        } else if self.api_port.0.get() == Some(&address.port()) && is_own_address(ip) {
            Err(Refusal::OwnApi)
        } else if !is_public && self.check_host(&as_host, address.port()).is_err() {
            Err(Refusal::PrivateAddress)
        } else {
            Ok(())
        }
    }
}

/// Whether `ip` belongs to this machine, which is tested by binding a socket to it. To be safe, any error other than
/// "address not available" counts as true.
fn is_own_address(ip: IpAddr) -> bool {
    !UdpSocket::bind((ip, 0)).is_err_and(|error| error.kind() == std::io::ErrorKind::AddrNotAvailable)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn private_addresses_must_be_listed_and_reserved_ones_are_refused() {
        let allowed = ["pkg.example", "10.0.0.1:443", "127.0.0.1", "169.254.0.1", "0.0.0.0"];
        let policy = Policy::new(allowed.map(|entry| entry.parse().unwrap()).into(), ApiPort::default());
        policy.api_port.set(7000);
        for (address, expected) in [
            ("1.0.0.1:443", Ok(())),
            ("10.0.0.1:443", Ok(())),
            ("[::ffff:10.0.0.1]:443", Ok(())),
            ("127.0.0.1:7001", Ok(())),
            ("10.0.0.1:22", Err(Refusal::PrivateAddress)),
            ("10.0.0.2:443", Err(Refusal::PrivateAddress)),
            ("[::1]:443", Err(Refusal::PrivateAddress)),
            ("169.254.0.1:80", Err(Refusal::ReservedAddress)),
            ("0.0.0.0:7000", Err(Refusal::ReservedAddress)),
            ("127.0.0.1:7000", Err(Refusal::OwnApi)),
            ("[::ffff:127.0.0.1]:7000", Err(Refusal::OwnApi)),
        ] {
            assert_eq!(policy.check_address(address.parse().unwrap()), expected, "{address}");
        }
    }
}

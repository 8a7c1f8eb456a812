//! Distinguishes public IP addresses from the ranges that IANA reserves.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// Alibaba Cloud and AWS (over IPv6) serve credentials at these addresses, which lie in private ranges.
const PRIVATE_METADATA_ADDRESSES: [IpAddr; 2] = [
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)),
];

/// Whether `ip` is on the public internet, as opposed to loopback, private, link-local or otherwise reserved.
fn is_public(ip: IpAddr) -> bool {
    match ip.to_canonical() {
        IpAddr::V4(ip) => is_public_v4(ip),
        IpAddr::V6(ip) => is_public_v6(ip),
    }
}

/// Which addresses are allowed in addition to public ones. Link-local addresses, where most cloud providers serve
/// credentials, are never allowed, and nor are the metadata addresses of AWS and Alibaba Cloud.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AddressPolicy {
    pub loopback: bool,
    /// The ranges for private networks and for carrier-grade NAT, and unique local IPv6 addresses.
    pub private: bool,
}

impl AddressPolicy {
    pub fn allows(self, ip: IpAddr) -> bool {
        let ip = ip.to_canonical();
        if PRIVATE_METADATA_ADDRESSES.contains(&ip) {
            return false;
        }
        let is_private = match ip {
            IpAddr::V4(ip) => ip.is_private() || matches!(ip.octets(), [100, 64..=127, ..]),
            IpAddr::V6(ip) => ip.is_unique_local(),
        };
        is_public(ip) || (self.loopback && ip.is_loopback()) || (self.private && is_private)
    }
}

fn is_public_v4(ip: Ipv4Addr) -> bool {
    // In order, these ranges are "this network", carrier-grade NAT, IETF protocol assignments, benchmarking, and
    // multicast with everything above it.
    let reserved = matches!(
        ip.octets(),
        [0, ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18..=19, ..] | [224..=255, ..]
    );
    !(reserved || ip.is_loopback() || ip.is_private() || ip.is_link_local() || ip.is_documentation())
}

fn is_public_v6(ip: Ipv6Addr) -> bool {
    match ip.segments() {
        // A NAT64 or 6to4 address routes to the IPv4 address that is embedded in it.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            is_public_v4(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)))
        }
        // These ranges are for IETF protocol assignments, including Teredo, and for documentation.
        [0x2001, 0..0x200 | 0xdb8, ..] | [0x3fff, 0..0x1000, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(addresses: &str, expected: bool) {
        for address in addresses.split_whitespace() {
            assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
        }
    }

    #[test]
    fn reserved_ranges_are_not_public() {
        check(
            "0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 100.127.255.255 127.0.0.1 127.9.9.9 169.254.0.1",
            false,
        );
        check(
            "172.16.0.1 172.31.0.1 192.0.0.8 192.0.2.1 192.168.1.1 198.19.0.1 224.0.0.1 255.255.255.255",
            false,
        );
        check(
            ":: ::1 fc00::1 fd12::1 fe80::1 fec0::1 ff02::1 2001::1 2001:db8::1 64:ff9b:1::1",
            false,
        );
    }

    #[test]
    fn addresses_next_to_reserved_ranges_are_public() {
        check(
            "1.0.0.1 100.63.0.1 100.128.0.1 172.15.0.1 172.32.0.1 198.20.0.1 223.0.0.1 2001:200::1 2a00::1",
            true,
        );
    }

    #[test]
    fn each_policy_flag_allows_only_its_own_ranges() {
        let addresses = [
            "127.0.0.1",
            "::1",
            "10.0.0.1",
            "100.64.0.1",
            "fd12::1",
            "169.254.0.1",
            "fe80::1",
            "0.0.0.0",
        ];
        let allowed = |policy: AddressPolicy| {
            addresses
                .into_iter()
                .filter(move |ip| policy.allows(ip.parse().unwrap()))
        };
        assert!(
            allowed(AddressPolicy {
                loopback: true,
                private: false
            })
            .eq(["127.0.0.1", "::1"])
        );
        assert!(
            allowed(AddressPolicy {
                loopback: false,
                private: true
            })
            .eq(["10.0.0.1", "100.64.0.1", "fd12::1"])
        );
    }

    #[test]
    fn a_policy_for_private_networks_does_not_allow_their_metadata_addresses() {
        let policy = AddressPolicy {
            loopback: true,
            private: true,
        };
        let allows = |address: &str| policy.allows(address.parse().unwrap());

        for address in ["100.100.100.200", "::ffff:100.100.100.200", "fd00:ec2::254"] {
            assert!(!allows(address), "{address}");
        }
        assert!(allows("100.100.100.201") && allows("fd00:ec2::255"));
    }

    #[test]
    fn an_ipv4_address_embedded_in_ipv6_is_classified_as_ipv4() {
        check("::ffff:127.0.0.1 ::127.0.0.1 64:ff9b::10.0.0.1 2002:c0a8:101::", false);
        check("::ffff:1.0.0.1 64:ff9b::1.0.0.1 2002:100:1::", true);
    }
}

//! Checks a webhook's URL against the configured policy.

use antler_config::{WebhookUrlPolicy, WebhooksConfig};
use antler_net::AddressPolicy;
use url::Url;

pub(super) fn address_policy(policy: &WebhookUrlPolicy) -> AddressPolicy {
    AddressPolicy {
        loopback: !policy.disable_loopback,
        private: !policy.disable_private_ips,
    }
}

/// Applies every rule that needs no DNS lookup. The HTTP client checks the resolved addresses when it connects.
pub(super) fn check(config: &WebhooksConfig, url: &str) -> Result<Url, String> {
    let policy = &config.url;
    if config.disabled {
        return Err("this server has `http.disable_webhooks` set".to_owned());
    }
    if url.chars().count() > policy.max_url_length {
        return Err(format!("the URL is longer than {} characters", policy.max_url_length));
    }
    let url = Url::parse(url).map_err(|error| format!("expected an absolute URL: {error}"))?;
    let schemes: &[&str] = if policy.require_https {
        &["https"]
    } else {
        &["https", "http"]
    };
    if !schemes.contains(&url.scheme()) {
        return Err(format!("the URL must be {}", schemes.join(" or ")));
    }
    let host = url.host_str().unwrap_or_default().trim_end_matches('.');
    let matches_host = |domain: &String| match domain.strip_prefix('*') {
        Some(suffix) => host.ends_with(suffix),
        None => host == domain,
    };
    if !policy.allowed_domains.is_empty() && !policy.allowed_domains.iter().any(matches_host) {
        return Err(format!("{host} is not among `webhooks.url.allowed_domains`"));
    }
    let port = url.port_or_known_default().unwrap_or_default();
    if !policy.allowed_ports.is_empty() && !policy.allowed_ports.contains(&port) {
        return Err(format!("port {port} is not among `webhooks.url.allowed_ports`"));
    }
    address_policy(policy)
        .check_host(&url)
        .map_err(|error| format!("{error}; see `webhooks.url` in langgraph.json"))?;
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_policy(url: WebhookUrlPolicy, allowed: &[&str], refused: &[&str]) {
        let config = WebhooksConfig {
            url,
            ..WebhooksConfig::default()
        };
        for url in allowed.iter().chain(refused) {
            assert_eq!(check(&config, url).is_ok(), allowed.contains(url), "{url}");
        }
    }

    #[test]
    fn the_default_policy_allows_only_public_http_urls() {
        let long = format!("http://a.test/{}", "x".repeat(2048));
        let refused = [
            "/relative",
            "file:///x",
            "http://localhost/",
            "http://10.0.0.1/",
            "http://[fe80::1]/",
            &long,
        ];
        assert_policy(
            WebhookUrlPolicy::default(),
            &["http://a.test/", "https://a.test:8443/?token=1"],
            &refused,
        );
    }

    #[test]
    fn a_policy_narrows_schemes_domains_and_ports() {
        let policy = WebhookUrlPolicy {
            require_https: true,
            allowed_domains: vec!["a.test".to_owned(), "*.b.test".to_owned()],
            allowed_ports: vec![443],
            ..WebhookUrlPolicy::default()
        };
        let refused = [
            "http://a.test:443/",
            "https://a.test:444/",
            "https://x.a.test/",
            "https://b.test/",
            "https://xb.test/",
        ];
        assert_policy(policy, &["https://A.test./", "https://x.y.b.test/"], &refused);
    }
}

//! Parses the URLs of servers. An error never quotes the URL, since it may hold an API key.

use url::Url;

pub fn web_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("expected an address that starts with http:// or https://")
}

/// Validates a base URL, and returns it as written but without a trailing slash.
pub(crate) fn base_url(text: &str) -> Result<String, &'static str> {
    web_url(text).map(|_| text.trim().trim_end_matches('/').to_owned())
}

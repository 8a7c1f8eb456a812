//! The addresses of servers. An error does not repeat one, since it may hold a key.

use url::Url;

pub fn web_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("expected an address that starts with http:// or https://")
}

/// The address as it was written, with no slash at its end.
pub(crate) fn base_url(text: &str) -> Result<String, &'static str> {
    web_url(text).map(|_| text.trim().trim_end_matches('/').to_owned())
}

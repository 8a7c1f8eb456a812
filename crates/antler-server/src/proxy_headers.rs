//! Reads the headers in which reverse proxies describe the client's request. Each proxy may append an entry.

use axum::http::HeaderMap;

use crate::access::lowercase_text;

/// Whether the client used HTTPS to reach the first proxy.
pub(crate) fn is_forwarded_from_https(headers: &HeaderMap) -> bool {
    entries(headers, "x-forwarded-proto")
        .first()
        .is_some_and(|scheme| scheme == "https")
}

/// The comma-separated entries of all headers with this name, in lower case.
pub(crate) fn entries(headers: &HeaderMap, name: &str) -> Vec<String> {
    let mut entries = Vec::new();
    for text in headers.get_all(name).into_iter().map(lowercase_text) {
        entries.extend(text.split(',').map(|entry| entry.trim().to_owned()));
    }
    entries
}

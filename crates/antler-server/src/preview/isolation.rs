//! The response headers that confine a preview in the browser. The model wrote the page, so it may be hostile.

use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, HOST, REFERRER_POLICY, X_DNS_PREFETCH_CONTROL};
use axum::http::{HeaderMap, HeaderName, StatusCode};

use crate::error::{ApiError, Result};

/// Without `allow-same-origin`, the page has an opaque origin: it cannot read the console's storage or cookies, and its
/// requests carry no session. Without `allow-popups` and `allow-top-navigation`, it cannot leave its frame.
const SANDBOX: &str = "sandbox allow-scripts allow-forms allow-modals allow-pointer-lock";
/// In browsers that support it, this header blocks connections that a Content-Security-Policy does not, such as WebRTC
/// and `preconnect`.
const CONNECTION_ALLOWLIST: HeaderName = HeaderName::from_static("connection-allowlist");

pub(super) fn headers(request_headers: &HeaderMap, root: &str) -> Result<[(HeaderName, String); 5]> {
    let root_source = policy_source(request_headers, &format!("{root}/")).ok_or_else(|| {
        let detail = "A preview needs a host name or an IPv4 address in the `Host` header";
        ApiError::new(StatusCode::BAD_REQUEST, detail)
    })?;
    let policy = format!(
        "{SANDBOX}; default-src {root_source} data: blob: 'unsafe-inline' 'unsafe-eval'; \
        form-action {root_source}; base-uri {root_source}"
    );
    Ok([
        (CONTENT_SECURITY_POLICY, policy),
        (CONNECTION_ALLOWLIST, "(response-origin);redirects=allow".to_owned()),
        (X_DNS_PREFETCH_CONTROL, "off".to_owned()),
        (REFERRER_POLICY, "no-referrer".to_owned()),
        (CACHE_CONTROL, "no-store".to_owned()),
    ])
}

/// A Content-Security-Policy source that allows only the URLs under `path` on this server. The source `'self'` would
/// also allow requests to the API.
///
/// Returns `None` if a policy cannot name the request's host, as is the case with an IPv6 address.
pub(crate) fn policy_source(request_headers: &HeaderMap, path: &str) -> Option<String> {
    let host = request_headers.get(HOST)?.to_str().ok()?;
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b".-:".contains(&byte);
    if host.is_empty() || !host.bytes().all(is_plain) {
        return None;
    }
    Some(format!("{host}{path}"))
}

/// Whether the browser is loading the preview as a top-level page. Such a page could navigate to another host. In a
/// frame, the console's Content-Security-Policy prevents that.
pub(super) fn is_outside_frame(request_headers: &HeaderMap) -> bool {
    request_headers
        .get("sec-fetch-dest")
        .is_some_and(|dest| dest == "document")
}

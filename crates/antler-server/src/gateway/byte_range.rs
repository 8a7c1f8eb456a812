//! The `Range` header.

use std::ops::Range;

/// The byte range that `header` asks for, which is empty if it cannot be satisfied. `None` means that the whole file
/// should be sent: the header is not a single range, or the file is empty (RFC 9110, section 14.2).
pub(super) fn byte_range(header: &str, size: u64) -> Option<Range<u64>> {
    if size == 0 {
        return None;
    }
    Some(match header.strip_prefix("bytes=")?.split_once('-')? {
        ("", length) => size.saturating_sub(length.parse().ok()?)..size,
        (first, "") => first.parse().ok()?..size,
        (first, last) => {
            let start: u64 = first.parse().ok()?;
            let inclusive_end: u64 = last.parse().ok()?;
            start..inclusive_end.saturating_add(1).min(size)
        }
    })
}

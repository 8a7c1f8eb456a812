//! Truncates text without splitting a character.

/// The first `count` characters of `text`.
pub fn head(text: &str, count: usize) -> &str {
    text.char_indices().nth(count).map_or(text, |(end, _)| &text[..end])
}

/// The last `count` characters of `text`.
pub fn tail(text: &str, count: usize) -> &str {
    text.char_indices()
        .rev()
        .take(count)
        .last()
        .map_or("", |(start, _)| &text[start..])
}

/// The [`head`] of `message`, with `secrets` redacted. Redaction comes first, so that truncation cannot leave half a
/// secret.
pub fn head_without_secrets<'a>(message: &str, secrets: impl Iterator<Item = &'a str>, count: usize) -> String {
    let mut secrets: Vec<_> = secrets.collect();
    // Replace the longest first, because one secret may contain another.
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    let hidden = secrets.iter().fold(message.to_owned(), |message, secret| {
        message.replace(secret, "[hidden]")
    });
    head(&hidden, count).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn truncation_counts_characters_not_bytes() {
        for (count, first, last) in [
            (0, "", ""),
            (2, "a🦌", "🦌鹿"),
            (3, "a🦌鹿", "a🦌鹿"),
            (9, "a🦌鹿", "a🦌鹿"),
        ] {
            assert_eq!((head("a🦌鹿", count), tail("a🦌鹿", count)), (first, last));
        }
    }
}

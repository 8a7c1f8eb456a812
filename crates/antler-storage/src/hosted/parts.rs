//! Joins several byte strings into one. Each is preceded by its length, as a big-endian `u32`.

pub fn join<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut joined = Vec::new();
    for part in parts {
        joined.extend_from_slice(&(part.len() as u32).to_be_bytes());
        joined.extend_from_slice(part);
    }
    joined
}

/// Splits the output of [`join`] into its parts. The iterator stops at a part that is truncated.
pub fn split(mut joined: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (length, after_length) = joined.split_first_chunk()?;
        let (part, after_part) = after_length.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        joined = after_part;
        Some(part)
    })
}

//! A mutator for JSON and YAML. Random byte changes nearly always break the syntax, so the JSON or YAML library rejects
//! the input before it reaches our code.

use std::sync::LazyLock;

use regex::bytes::Regex;

#[rustfmt::skip]
const EDGE_CASES: [&str; 18] = [
    "null", "true", "0", "-1", "0.5", "1e19", "1e308", "4294967296", "18446744073709551615",
    "[]", "[null]", "{}", r#"{"a": {}}"#, r#""""#, r#"" é\u0000🦌""#, r#""$""#, r#""***""#, r#""NaN""#,
];

/// Matches the value after a colon: a scalar, or a list or object that has no other nested in it.
static VALUE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?-u): *("[^"]*"|[^\s,{}\[\]]+|\{[^{}]*\}|\[[^\[\]]*\])"#).unwrap());

/// Mutates the first `size` bytes of `text`, and returns the new size. Half of the time it replaces a value with an
/// edge case; otherwise it uses libFuzzer's own mutator.
pub fn mutate(text: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let mut random = fastrand::Rng::with_seed(seed.into());
    let start = random.usize(..=size);
    let value = VALUE.captures_at(&text[..size], start).and_then(|found| found.get(1));
    let value = match value {
        Some(value) if random.bool() => value,
        _ => return libfuzzer_sys::fuzzer_mutate(text, size, max_size),
    };

    let edge_case = EDGE_CASES[random.usize(..EDGE_CASES.len())];
    let changed = [&text[..value.start()], edge_case.as_bytes(), &text[value.end()..size]].concat();
    let size = changed.len().min(max_size);
    text[..size].copy_from_slice(&changed[..size]);
    size
}

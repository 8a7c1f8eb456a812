//! Parses short strings from clients: JSON paths, byte ranges, and the names of uploads.
#![no_main]

#[path = "../../crates/antler-server/src/gateway/byte_range.rs"]
mod byte_range;
#[path = "../../crates/antler-runtime/src/store/fields.rs"]
mod fields;

use antler_protocol::JsonPath;
use antler_sandbox::UploadName;
use serde_json::json;

const FILE_SIZE: u64 = 100;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let item = json!({"a": [{"b": "x"}, [1, 2]], "b": {"a": null}});
    if let Some(path) = JsonPath::parse(text) {
        assert!(path.find(&item).len() <= 1 || path.has_wildcard());
    }
    if let Ok(fields) = fields::Fields::parse(&[text.to_owned()]) {
        assert!(fields.texts(&item, 2).len() <= 2);
    }
    assert!(byte_range::byte_range(text, FILE_SIZE).is_none_or(|range| range.end <= FILE_SIZE));
    drop(UploadName::new(text));
});

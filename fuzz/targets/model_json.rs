//! Parses JSON that a model writes: a tool call's partial arguments, and updates to the memory.
#![no_main]
#![allow(dead_code)]

#[path = "../../crates/antler-agent/src/memory/document.rs"]
mod document;
#[path = "../../crates/antler-runtime/src/stream/modes/partial_json.rs"]
mod partial_json;
#[path = "../../crates/antler-agent/src/reply_json.rs"]
mod reply_json;
#[path = "../../crates/antler-agent/src/memory/revision.rs"]
mod revision;

use std::sync::LazyLock;

use antler_config::{AppConfig, Environment};
use antler_protocol::{JsonObject, json};
use document::Memory;

static CONFIG: LazyLock<AppConfig> =
    LazyLock::new(|| AppConfig::from_yaml("", Environment::empty("/nowhere")).unwrap());

libfuzzer_sys::fuzz_target!(|text: &str| {
    let partial = partial_json::parse(text);
    if let Ok(whole) = serde_json::from_str::<JsonObject>(text) {
        assert_eq!(partial, whole);
    }

    let mut memory = Memory::parse(text).unwrap_or_default();
    if let Some(revision) = revision::Revision::in_reply(text) {
        revision.apply(&mut memory, &CONFIG.memory, "thread", "now");
    }
    assert_eq!(Memory::parse(&json::to_text(&memory)).unwrap(), memory);
});

libfuzzer_sys::fuzz_mutator!(|text: &mut [u8], size: usize, max_size: usize, seed: u32| {
    antler_fuzz::mutate(text, size, max_size, seed)
});

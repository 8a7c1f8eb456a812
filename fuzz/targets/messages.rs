//! Any messages from a client are either rejected, or survive a round trip through storage and can be repaired for a
//! provider.
#![no_main]

use antler_model::repair;
use antler_protocol::{ItemFilter, MessageEdit, RunRequest, State, Update, json};
use serde::Deserialize;
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(body) = serde_json::from_str::<Value>(text) else {
        return;
    };
    drop(RunRequest::deserialize(&body));
    if let (Ok(filter), Some(object)) = (ItemFilter::deserialize(&body), body.as_object()) {
        filter.matches(object);
    }

    let Ok(messages) = MessageEdit::parse_all(body) else {
        return;
    };
    let update = Update {
        messages,
        ..Update::default()
    };
    assert_eq!(json::from_stored::<Update>(&json::to_text(&update)).unwrap(), update);
    let repaired = repair(State::default().with(&update).messages());
    assert_eq!(repair(&repaired), repaired);
});

libfuzzer_sys::fuzz_mutator!(|text: &mut [u8], size: usize, max_size: usize, seed: u32| {
    antler_fuzz::mutate(text, size, max_size, seed)
});

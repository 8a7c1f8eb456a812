use antler_config::Provider;
use antler_protocol::Message;

use super::*;
use crate::testing::{body_for, decode_all};

fn config() -> ModelConfig {
    ModelConfig::new("m", Provider::Anthropic, "model")
}

fn read(blocks: &[Value], end: &Value) -> Result<Message, ModelError> {
    let start = |(index, block)| json!({"type": "content_block_start", "index": index, "content_block": block});
    let mut events: Vec<_> = blocks.iter().enumerate().map(start).collect();
    events.push(json!({"type": "message_delta", "delta": end}));
    decode_all::<Anthropic>(&config(), &events)
}

fn sent_back(config: &ModelConfig, reply: Message) -> Value {
    let mut blocks = body_for::<Anthropic>(config, [Message::human("Hi"), reply])["messages"][1]["content"].take();
    for block in blocks.as_array_mut().unwrap() {
        block.as_object_mut().unwrap().shift_remove("cache_control");
    }
    blocks
}

#[test]
fn blocks_are_replayed_in_order_and_thinking_only_to_the_same_model() {
    let blocks = [
        json!({"type": "thinking", "thinking": "first", "signature": "s1"}),
        json!({"type": "tool_use", "id": "a", "name": "bash", "input": {"n": 1}}),
        json!({"type": "redacted_thinking", "data": "hidden"}),
        json!({"type": "thinking", "thinking": "", "signature": "s2"}),
        json!({"type": "text", "text": "And:"}),
        json!({"type": "tool_use", "id": "b", "name": "bash", "input": {}}),
    ];
    let reply = read(&blocks, &json!({"stop_reason": "tool_use"})).unwrap();
    assert_eq!(sent_back(&config(), reply.clone()), json!(blocks));
    let other_model = ModelConfig::new("other", Provider::Anthropic, "model");
    assert_eq!(sent_back(&other_model, reply), json!([blocks[1], blocks[4], blocks[5]]));
}

#[test]
fn thinking_stored_in_data_format_5_is_replayed() {
    let mut reply = Message::ai("Yes");
    reply
        .additional_kwargs
        .insert(Message::REASONING.into(), "onetwo".into());
    let thinking = json!([{"signature": "s1", "end": 3}, {"data": "hidden"}, {"signature": "s2", "end": 6}]);
    reply
        .response_metadata
        .insert("replay".into(), json!({"owner": "m/model", "thinking": thinking}));
    let expected = json!([
        {"type": "thinking", "thinking": "one", "signature": "s1"},
        {"type": "redacted_thinking", "data": "hidden"},
        {"type": "thinking", "thinking": "two", "signature": "s2"},
        {"type": "text", "text": "Yes"},
    ]);
    assert_eq!(sent_back(&config(), reply), expected);
}

#[test]
fn a_refusal_shows_its_reason() {
    let end = json!({"stop_reason": "refusal", "stop_details": {"category": "cyber", "explanation": "It is malware."}});
    assert_eq!(
        read(&[], &end).unwrap().text(),
        "[The provider's content filter stopped this reply: It is malware.]"
    );
}

#[test]
fn a_full_context_window_is_an_overflow_unless_an_answer_has_begun() {
    let end = json!({"stop_reason": "model_context_window_exceeded"});
    assert!(read(&[], &end).unwrap_err().is_context_overflow());
    let cut = read(&[json!({"type": "text", "text": "Half"})], &end).unwrap();
    assert_eq!(cut.response_metadata["finish_reason"], "length");
}

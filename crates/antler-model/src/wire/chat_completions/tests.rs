use antler_protocol::{Message, json};
use serde_json::Value;

use super::*;
use crate::testing::{body_for, decode_all, request};

fn config(provider: Provider) -> ModelConfig {
    ModelConfig {
        base_url: Some("http://host/v1".into()),
        ..ModelConfig::new("m", provider, "model")
    }
}

fn delta(delta: Value) -> Value {
    json!({"choices": [{"delta": delta}]})
}

fn read(chunks: &[Value]) -> Result<Message, ModelError> {
    decode_all::<ChatCompletions>(&config(Provider::OpenAi), chunks)
}

fn sent(config: &ModelConfig, message: &Message) -> Value {
    body_for::<ChatCompletions>(config, [message.clone()])["messages"][1].take()
}

#[test]
fn nonstandard_chunks_give_the_same_reply() {
    let usage = |output: u64| json!({"choices": null, "usage": {"prompt_tokens": 9, "completion_tokens": output, "prompt_cache_hit_tokens": 4}});
    for chunks in [
        vec![
            json!({"choices": [], "service_tier": "on_demand"}),
            delta(json!({"content": "a\n"})),
            usage(2),
        ],
        vec![
            usage(1),
            delta(json!({"content": "a\n", "tool_calls": null})),
            usage(2),
            json!({"usage": {}}),
        ],
        vec![
            json!({"choices": [{"finish_reason": ""}], "error": null}),
            delta(json!({"refusal": "a\n"})),
            usage(2),
        ],
        vec![delta(json!({"content": [{"type": "text", "text": "a\n"}]})), usage(2)],
        vec![
            json!({"choices": [{"message": {"content": "a\n"}, "finish_reason": "stop"}]}),
            usage(2),
        ],
        vec![
            delta(json!({"content": "a\n"})),
            json!({"choices": [{"message": {"content": "a\n"}}]}),
            usage(2),
        ],
    ] {
        let message = json::to_value(&read(&chunks).unwrap());
        let expected = json!({
            "content": "a\n",
            "response_metadata": {"finish_reason": "stop", "model_name": "model"},
            "usage_metadata": {"input_tokens": 9, "total_tokens": 11, "input_token_details": {"cache_read": 4}},
        });
        assert!(
            json::matches(&message, &expected) && message["additional_kwargs"] == json!({}),
            "{message}"
        );
    }
}

#[test]
fn a_shared_message_is_encoded_separately_for_each_provider() {
    let request = request([Message::ai("Hello")]);
    let has_reasoning = |provider| {
        let config = config(provider);
        let wire = ChatCompletions::new(
            &config,
            false,
            Settings::default(),
            &mut Endpoint::new(&config).unwrap(),
        )
        .unwrap();
        json::to_value(&wire.body(&request, &ServerLimits::default()))["messages"][1]
            .get("reasoning_content")
            .is_some()
    };
    assert_eq!(
        [Provider::DeepSeek, Provider::OpenAi, Provider::DeepSeek].map(has_reasoning),
        [true, false, true]
    );
}

#[test]
fn a_failure_inside_the_stream_is_an_error() {
    for chunk in [
        json!({"error": {"message": "overloaded"}}),
        json!({"object": "error", "message": "overloaded"}),
        json!({"choices": [{"finish_reason": "error"}]}),
    ] {
        assert_eq!(
            read(&[delta(json!({"content": "half"})), chunk]).unwrap_err().kind(),
            "InternalServerError"
        );
    }
}

#[test]
fn a_filtered_reply_says_why() {
    let results = json!({"hate": {"filtered": false}, "violence": {"filtered": true}});
    let end = json!({"choices": [{"finish_reason": "content_filter", "content_filter_results": results}]});
    let reply = read(&[delta(json!({"content": "Then"})), end]).unwrap();
    assert_eq!(
        reply.text(),
        "Then\n\n[The provider's content filter stopped this reply: violence]"
    );
}

#[test]
fn a_recent_gpt_model_gets_tools_only_with_an_effort_that_allows_them() {
    for (model, expected) in [
        ("gpt-5.1", json!("high")),
        ("gpt-5.5", Value::Null),
        ("gpt-6-luna", json!("none")),
    ] {
        let mut settings = Settings::default();
        settings.set(EFFORT, "high");
        adjust_effort_for_tools(&ModelConfig::new("m", Provider::OpenAi, model), &mut settings);
        assert_eq!(Value::Object(settings.0)[EFFORT], expected, "{model}");
    }
}

#[test]
fn arguments_may_come_as_an_object() {
    let reply = read(&[delta(
        json!({"tool_calls": [{"id": 7, "function": {"name": "f", "arguments": {"a": 1}}}]}),
    )]);
    let expected = json!([{"type": "tool_call", "id": "7", "name": "f", "args": {"a": 1}}]);
    assert_eq!(json::to_value(reply.unwrap().tool_calls()), expected);
}

#[test]
fn reasoning_is_replayed_in_each_servers_format() {
    let reply = read(&[delta(json!({"reasoning": "hm"})), delta(json!({"content": "a"}))]).unwrap();
    let other = ModelConfig {
        name: "other".into(),
        ..config(Provider::OpenAi)
    };
    for (config, message, expected) in [
        (
            config(Provider::Vllm),
            &reply,
            json!({"role": "assistant", "content": "a", "reasoning": "hm"}),
        ),
        (other, &reply, json!({"role": "assistant", "content": "a"})),
        (
            config(Provider::DeepSeek),
            &reply,
            json!({"role": "assistant", "content": "a", "reasoning_content": "hm"}),
        ),
        (
            config(Provider::MiMo),
            &Message::ai("a"),
            json!({"role": "assistant", "content": "a", "reasoning_content": " "}),
        ),
    ] {
        assert_eq!(sent(&config, message), expected);
    }
}

#[test]
fn structured_reasoning_is_joined_and_replayed() {
    let pieces = [
        json!({"type": "reasoning.text", "index": 0, "text": "h"}),
        json!({"type": "reasoning.text", "index": 0, "text": "m", "signature": "s"}),
        json!({"type": "reasoning.encrypted", "index": 0, "data": "x"}),
    ];
    let reply = read(&pieces.clone().map(|piece| delta(json!({"reasoning_details": [piece]})))).unwrap();
    assert_eq!(reply.reasoning(), Some("hm"));
    let whole = json!([{"type": "reasoning.text", "index": 0, "text": "hm", "signature": "s"}, pieces[2]]);
    assert_eq!(sent(&config(Provider::MiniMax), &reply)["reasoning_details"], whole);
}

#[test]
fn a_signature_is_replayed_on_the_first_call_wherever_it_arrived() {
    let signed = json!({"extra_content": {"google": {"thought_signature": "s"}}});
    let call = |id: &str| delta(json!({"tool_calls": [{"id": id, "type": "function", "function": {"name": "f"}}]}));
    for signature in [json!({"tool_calls": [signed]}), signed.clone()] {
        let reply = read(&[call("a"), delta(signature), call("b")]).unwrap();
        let function = json!({"name": "f", "arguments": "{}"});
        let expected = json!([
            {"type": "function", "id": "a", "function": function, "extra_content": signed["extra_content"]},
            {"type": "function", "id": "b", "function": function},
        ]);
        assert_eq!(sent(&config(Provider::PatchedOpenAi), &reply)["tool_calls"], expected);
    }
}

use antler_config::Provider;
use antler_protocol::{Message, json};

use super::*;
use crate::testing::{body_for, decode_all};

fn config() -> ModelConfig {
    ModelConfig::new("m", Provider::OpenAi, "model")
}

fn read(events: &[Value]) -> Result<Message, ModelError> {
    decode_all::<Responses>(&config(), events)
}

fn done(item: &Value) -> Value {
    json!({"type": "response.output_item.done", "item": item})
}

fn completed() -> Value {
    json!({"type": "response.completed", "response": {}})
}

fn message(id: &str, text: &str) -> Value {
    json!({"type": "message", "id": id, "content": [{"type": "output_text", "text": text}]})
}

fn call(id: &str) -> Value {
    json!({"type": "function_call", "id": format!("fc_{id}"), "call_id": id, "name": "bash", "arguments": "{\"a\":1}"})
}

/// The type and id of each item that `reply` is sent back as.
fn outline(config: &ModelConfig, reply: Message) -> Vec<String> {
    let body = body_for::<Responses>(config, [reply]);
    let describe = |item: &Value| {
        format!(
            "{} {}",
            item["type"].as_str().unwrap(),
            item["id"].as_str().unwrap_or("-")
        )
    };
    body["input"].as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn a_reply_is_the_same_from_deltas_from_items_and_from_the_whole_response() {
    let output = [message("msg_1", "Hi"), call("c")];
    let whole = json!({"status": "completed", "output": output});
    let completed_with_other_id =
        json!({"type": "response.completed", "response": {"output": [message("msg_other", "Hi"), call("c")]}});
    let text_delta = json!({"type": "response.output_text.delta", "item_id": "msg_temporary", "delta": "Hi"});
    let repeated_text = json!({"type": "response.output_text.delta", "item_id": "msg_1", "delta": "Hi"});
    let mut begun_call = call("c");
    begun_call["arguments"] = "".into();
    let added = json!({"type": "response.output_item.added", "item": begun_call});
    let args_delta = json!({"type": "response.function_call_arguments.delta", "delta": "{\"a\""});
    let unknown = json!({"type": "response.audio.delta", "delta": {"bytes": 1}});
    for events in [
        vec![done(&output[0]), done(&output[1]), done(&output[1]), completed()],
        vec![
            done(&output[0]),
            repeated_text,
            added.clone(),
            args_delta.clone(),
            args_delta.clone(),
            done(&output[1]),
        ],
        vec![
            text_delta,
            unknown,
            done(&output[0]),
            added,
            args_delta,
            done(&output[1]),
            completed_with_other_id,
        ],
        vec![json!({"type": "response.completed", "response": whole})],
        vec![whole],
    ] {
        let reply = read(&events).unwrap();
        let calls = json!([{"type": "tool_call", "id": "c", "name": "bash", "args": {"a": 1}}]);
        assert_eq!(
            (&*reply.text(), json::to_value(reply.tool_calls())),
            ("Hi", calls),
            "{events:?}"
        );
    }
}

#[test]
fn item_ids_are_replayed_only_with_all_their_reasoning() {
    let reasoning = |content: Value| json!({"type": "reasoning", "id": "rs_1", "encrypted_content": content});
    let reply_with = |content: Value| {
        let items = [reasoning(content), call("c"), message("msg_1", "Hi")];
        read(&[done(&items[0]), done(&items[1]), done(&items[2]), completed()]).unwrap()
    };
    let intact = reply_with("secret".into());
    assert_eq!(
        outline(&config(), intact.clone()),
        ["reasoning rs_1", "function_call fc_c", "message msg_1"]
    );
    assert_eq!(
        outline(&config(), reply_with(Value::Null)),
        ["function_call -", "message -"]
    );

    let other_model = ModelConfig::new("other", Provider::OpenAi, "model");
    assert_eq!(outline(&other_model, intact.clone()), ["function_call -", "message -"]);
    let edited = Message {
        content: "Hello".to_owned().into(),
        ..intact
    };
    assert_eq!(outline(&config(), edited), ["message -", "function_call -"]);
}

#[test]
fn reasoning_with_nothing_after_it_is_left_out() {
    let reasoning = json!({"type": "reasoning", "id": "rs_1", "encrypted_content": "secret"});
    let reply = read(&[done(&message("msg_1", "Hi")), done(&reasoning), completed()]).unwrap();
    assert_eq!(outline(&config(), reply), ["message msg_1"]);
}

#[test]
fn a_failure_is_classified_by_its_code() {
    for (code, kind) in [
        ("server_error", "InternalServerError"),
        ("rate_limit_exceeded", "RateLimitError"),
        ("context_length_exceeded", "ContextOverflowError"),
        ("invalid_prompt", "BadRequestError"),
    ] {
        let error = json!({"code": code, "message": "why"});
        for event in [
            json!({"type": "response.failed", "response": {"error": error}}),
            json!({"type": "error", "code": code, "message": "why"}),
            json!({"type": "error", "error": error}),
        ] {
            let error = read(std::slice::from_ref(&event)).unwrap_err();
            assert_eq!(
                (error.kind(), error.to_string().contains("why")),
                (kind, true),
                "{event}"
            );
        }
    }
}

#[test]
fn settings_for_chat_completions_are_translated_or_dropped() {
    let written = json!({
        "max_tokens": 5,
        "seed": 1,
        "verbosity": "low",
        "reasoning_effort": "high",
        "tool_choice": {"type": "function", "function": {"name": "bash"}},
    });
    let settings = Settings(written.as_object().unwrap().clone());
    let wire = Responses::new(&config(), true, settings, &mut Endpoint::new(&config()).unwrap()).unwrap();
    let expected = json!({
        "store": false,
        // The limit of 5 is raised to the lowest that the API accepts.
        "max_output_tokens": 16,
        "text": {"verbosity": "low"},
        "reasoning": {"effort": "high", "summary": "auto"},
        "include": ["reasoning.encrypted_content"],
        "tool_choice": {"type": "function", "name": "bash"},
    });
    assert_eq!(Value::Object(wire.settings), expected);
}

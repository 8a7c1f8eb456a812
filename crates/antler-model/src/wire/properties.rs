//! Property tests: in every wire format, a reply is the same however the provider splits its text and the network
//! splits its bytes.

use antler_config::Provider;
use fastrand::Rng;
use serde_json::{Value, json};

use super::*;
use crate::http::EventSplitter;
use crate::reply::{ModelIdentity, StreamState};
use crate::testing::RecordingSink;

/// A model's reply, split into the pieces in which its provider streams it.
struct RandomReply {
    reasoning: Vec<String>,
    text: Vec<String>,
    args: Value,
    args_text: Vec<String>,
}

fn split_randomly<'a, T>(mut whole: &'a [T], rng: &mut Rng) -> Vec<&'a [T]> {
    let longest = 1 << rng.u8(..9);
    let mut pieces = Vec::new();
    while !whole.is_empty() {
        let length = rng.usize(1..=longest).min(whole.len());
        let (piece, remainder) = whole.split_at(length);
        pieces.push(piece);
        whole = remainder;
    }
    pieces
}

fn random_reply(rng: &mut Rng) -> RandomReply {
    let words = [
        "a", " ", "\n\n", "\r\n", "鹿", "🦌", "\u{feff}", "\"", "\\", "}", "{", "data: ", "[DONE]", "<", "é",
    ];
    let prose = |rng: &mut Rng| {
        format!(
            "a{}z",
            String::from_iter((0..rng.u8(..20)).filter_map(|_| rng.choice(words)))
        )
    };
    let pieces = |text: &str, rng: &mut Rng| {
        split_randomly(&Vec::from_iter(text.chars()), rng)
            .into_iter()
            .map(String::from_iter)
            .collect()
    };
    let args = json!({"command": prose(rng)});
    RandomReply {
        reasoning: pieces(&prose(rng), rng),
        text: pieces(&prose(rng), rng),
        args_text: pieces(&args.to_string(), rng),
        args,
    }
}

fn check<W: Wire>(events_of: impl Fn(&RandomReply) -> Vec<Value>) {
    let identity = ModelIdentity::new(&ModelConfig::new("m", Provider::OpenAi, "model"), false);
    let request = ChatRequest::default();
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let reply = random_reply(&mut rng);
        let newline = rng.choice(["\n", "\r\n"]).unwrap();
        let frame = |event: Value| match W::FRAMING {
            Framing::Sse => format!(": ping{newline}{newline}data: {event}{newline}{newline}"),
            Framing::JsonLines => format!("{event}{newline}"),
        };
        let response: String = events_of(&reply).into_iter().map(frame).collect();

        let mut events = EventSplitter::new(W::FRAMING);
        let mut sink = RecordingSink::default();
        let mut builder = ReplyBuilder::new(&identity, &request, &mut sink);
        let mut decoder = W::Decoder::default();
        for bytes in split_randomly(response.as_bytes(), &mut rng) {
            events.feed(bytes, |event| decoder.decode(event, &mut builder)).unwrap();
        }
        assert_ne!(builder.stream_state(), StreamState::Streaming, "seed {seed}");
        let message = builder.into_message();

        let expected = (&*reply.text.concat(), &*reply.reasoning.concat());
        assert_eq!(
            (&*message.text(), message.reasoning().unwrap()),
            expected,
            "seed {seed}"
        );
        assert_eq!((&*sink.text, &*sink.reasoning), expected, "seed {seed}");
        let calls = message
            .as_reply()
            .unwrap()
            .tool_calls
            .iter()
            .map(|call| json!([call.name, call.args]));
        assert_eq!(Vec::from_iter(calls), [json!(["bash", reply.args])], "seed {seed}");
    }
}

#[test]
fn chat_completions() {
    check::<chat_completions::ChatCompletions>(|reply| {
        let call = |call| json!({"tool_calls": [call]});
        (reply.reasoning.iter().map(|piece| json!({"reasoning_content": piece})))
            .chain(reply.text.iter().map(|piece| json!({"content": piece})))
            .chain([call(json!({"index": 0, "id": "c", "function": {"name": "bash"}}))])
            .chain(
                reply
                    .args_text
                    .iter()
                    .map(|piece| call(json!({"index": 0, "function": {"arguments": piece}}))),
            )
            .map(|delta| json!({"choices": [{"delta": delta}]}))
            .chain([json!({"choices": [{"finish_reason": "tool_calls"}]})])
            .collect()
    });
}

#[test]
fn responses() {
    check::<responses::Responses>(|reply| {
        let delta = |kind: &str, piece| json!({"type": format!("response.{kind}.delta"), "delta": piece});
        let call = json!({"type": "function_call", "call_id": "c", "name": "bash"});
        (reply
            .reasoning
            .iter()
            .map(|piece| delta("reasoning_summary_text", piece)))
        .chain(reply.text.iter().map(|piece| delta("output_text", piece)))
        .chain([json!({"type": "response.output_item.added", "item": call})])
        .chain(
            reply
                .args_text
                .iter()
                .map(|piece| delta("function_call_arguments", piece)),
        )
        .chain([json!({"type": "response.completed"})])
        .collect()
    });
}

#[test]
fn anthropic() {
    check::<anthropic::Anthropic>(|reply| {
        let delta = |index: u8, delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
        let call = json!({"type": "tool_use", "id": "c", "name": "bash"});
        (reply
            .reasoning
            .iter()
            .map(|piece| delta(0, json!({"type": "thinking_delta", "thinking": piece}))))
        .chain(
            reply
                .text
                .iter()
                .map(|piece| delta(1, json!({"type": "text_delta", "text": piece}))),
        )
        .chain([json!({"type": "content_block_start", "index": 2, "content_block": call})])
        .chain(
            reply
                .args_text
                .iter()
                .map(|it| delta(2, json!({"type": "input_json_delta", "partial_json": it}))),
        )
        .chain([json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}})])
        .collect()
    });
}

#[test]
fn gemini() {
    check::<gemini::Gemini>(|reply| {
        (reply
            .reasoning
            .iter()
            .map(|piece| json!({"text": piece, "thought": true})))
        .chain(reply.text.iter().map(|piece| json!({"text": piece})))
        .chain([json!({"functionCall": {"name": "bash", "args": reply.args}})])
        .map(|part| json!({"candidates": [{"content": {"parts": [part]}}]}))
        .chain([json!({"candidates": [{"finishReason": "STOP"}]})])
        .collect()
    });
}

#[test]
fn ollama() {
    check::<ollama::Ollama>(|reply| {
        (reply.reasoning.iter().map(|piece| json!({"thinking": piece})))
            .chain(reply.text.iter().map(|piece| json!({"content": piece})))
            .chain([json!({"tool_calls": [{"function": {"name": "bash", "arguments": reply.args}}]})])
            .map(|message| json!({"message": message, "done": false}))
            .chain([json!({"done": true, "done_reason": "stop"})])
            .collect()
    });
}

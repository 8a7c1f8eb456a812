//! The checks that `make fuzz` runs on the wire formats.

use antler_config::Provider;
use antler_protocol::{Message, SharedMessage, json};

use super::*;
use crate::chat::NullSink;
use crate::http::EventSplitter;
use crate::repair;
use crate::reply::ModelIdentity;

/// Checks that any response decodes to an error or a reply. A reply must be the same however the bytes are split, and
/// it must be possible to store it and send it to the provider in the next request.
pub fn check_all_wire_formats(response: &[u8]) {
    check::<chat_completions::ChatCompletions>(Provider::OpenAi, response);
    check::<responses::Responses>(Provider::OpenAi, response);
    check::<anthropic::Anthropic>(Provider::Anthropic, response);
    check::<gemini::Gemini>(Provider::Gemini, response);
    check::<ollama::Ollama>(Provider::Ollama, response);
}

fn check<W: Wire>(provider: Provider, response: &[u8]) {
    let config = ModelConfig {
        base_url: Some("http://host".into()),
        ..ModelConfig::new("m", provider, "model")
    };
    let [whole, in_pieces] = [usize::MAX, 7].map(|size| read::<W>(&config, response.chunks(size)).ok());
    let text_and_reasoning = |reply: &Message| (reply.text().into_owned(), reply.reasoning().map(str::to_owned));
    assert_eq!(
        whole.as_ref().map(text_and_reasoning),
        in_pieces.as_ref().map(text_and_reasoning)
    );

    let Some(reply) = whole else { return };
    let stored: SharedMessage = json::from_stored(&json::to_text(&reply)).expect("a reply can be stored");
    let messages = repair(vec![Message::human("hi").into(), stored]);
    let request = ChatRequest {
        system_prompt: "Be brief.".into(),
        messages,
        tools: Vec::new(),
    };
    let thinking = true;
    let wire = Endpoint::new(&config)
        .and_then(|mut endpoint| W::new(&config, thinking, Settings::default(), &mut endpoint))
        .expect("the model is configured well");
    // The text is discarded, because the check is only that building and serialising the body does not panic.
    json::to_text(&wire.body(&request, &ServerLimits::default()));
}

fn read<'a, W: Wire>(config: &ModelConfig, pieces: impl Iterator<Item = &'a [u8]>) -> Result<Message, ModelError> {
    let starts_in_reasoning = false;
    let identity = ModelIdentity::new(config, starts_in_reasoning);
    let mut events = EventSplitter::new(W::FRAMING);
    let mut sink = NullSink;
    let request = ChatRequest::default();
    let mut builder = ReplyBuilder::new(&identity, &request, &mut sink);
    let mut decoder = W::Decoder::default();
    for piece in pieces {
        events.feed(piece, |event| decoder.decode(event, &mut builder))?;
    }
    events.finish(|event| decoder.decode(event, &mut builder))?;
    Ok(builder.into_message())
}

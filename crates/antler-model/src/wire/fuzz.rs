//! What `make fuzz` tries on the wire formats.

use antler_config::Provider;
use antler_protocol::{Message, SharedMessage, json};

use super::*;
use crate::chat::NullSink;
use crate::http::EventSplitter;
use crate::repair;
use crate::reply::ModelIdentity;

/// Any response is an error or a reply: the same one however the network cuts it, and fit to be stored and sent back.
pub fn read_in_every_format(response: &[u8]) {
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
    let said = |reply: &Message| (reply.text().into_owned(), reply.reasoning().map(str::to_owned));
    assert_eq!(whole.as_ref().map(said), in_pieces.as_ref().map(said));

    let Some(reply) = whole else { return };
    let stored: SharedMessage = json::from_stored(&json::to_text(&reply)).expect("a reply can be stored");
    let messages = repair(vec![Message::human("hi").into(), stored]);
    let request = ChatRequest {
        system_prompt: "Be brief.".into(),
        messages,
        tools: Vec::new(),
    };
    let wire = Endpoint::new(&config).and_then(|mut to| W::new(&config, true, Settings::default(), &mut to));
    json::to_text(
        &wire
            .expect("the model is configured well")
            .body(&request, &ServerLimits::default()),
    );
}

fn read<'a, W: Wire>(config: &ModelConfig, pieces: impl Iterator<Item = &'a [u8]>) -> Result<Message, ModelError> {
    let (identity, mut events, mut sink) = (
        ModelIdentity::new(config, false),
        EventSplitter::new(W::FRAMING),
        NullSink,
    );
    let request = ChatRequest::default();
    let mut builder = ReplyBuilder::new(&identity, &request, &mut sink);
    let mut decoder = W::Decoder::default();
    for piece in pieces {
        events.feed(piece, |event| decoder.decode(event, &mut builder))?;
    }
    events.finish(|event| decoder.decode(event, &mut builder))?;
    Ok(builder.into_message())
}

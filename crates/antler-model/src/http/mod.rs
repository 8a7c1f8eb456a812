//! Sends HTTP requests to a provider, and reads its events and errors.

mod body;
mod endpoint;
mod events;
mod failure;
mod openai_client;
mod secrets;
mod stream;

pub(crate) use endpoint::Endpoint;
pub(crate) use events::{EventSplitter, Framing};
pub(crate) use failure::{connection_error, error_event, error_for_status, failed_response_error, invalid_json};
pub(crate) use openai_client::{OpenAiClient, OpenAiEvents};
pub(crate) use secrets::Secrets;
pub(crate) use stream::{BodyEvents, EventStream, ReadOutcome};

//! Talking to a provider over HTTP.

mod body;
mod endpoint;
mod events;
mod failure;
mod secrets;

pub(crate) use body::Body;
pub(crate) use endpoint::Endpoint;
pub(crate) use events::{EventSplitter, Framing};
pub(crate) use failure::{connection_error, error_event, error_for_status};
pub(crate) use secrets::Secrets;

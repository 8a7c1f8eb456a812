//! Chat models and their providers.
//!
//! [`Models`] builds a [`ChatModel`] from its configuration. All remote models share the code that sends, reads and
//! retries requests (`remote`), and the code that assembles a reply from its deltas (`reply`). Each provider adds only
//! its request and event formats (`wire`).

mod api_choice;
mod catalog;
mod chat;
mod demo;
mod embeddings;
mod error;
mod fallback;
mod http;
mod model_cache;
mod models;
mod remote;
mod repair;
mod replay;
mod reply;
mod retry;
mod server_limits;
mod settings;
#[cfg(test)]
mod testing;
mod tool_schema;
mod traced;
mod wire;

pub use chat::{ChatModel, ChatRequest, Notice, NullSink, ReplySink, ToolSpec};
pub use embeddings::Embeddings;
pub use error::{ModelError, Outage};
pub use models::{ModelOptions, Models};
pub use repair::repair;
pub use reply::configured_model;
#[cfg(fuzzing)]
pub use wire::fuzz;

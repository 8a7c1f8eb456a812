//! The LangGraph API and DeerFlow's gateway over HTTP. This is the only crate that uses axum.
//!
//! A handler parses the request, calls the runtime or the gateway service, and builds the response.

mod access;
mod api;
mod app;
mod auth;
mod body_budget;
mod connection;
mod console;
mod error;
mod extract;
mod fair_semaphore;
mod gateway;
mod jsonrpc;
mod preview;
mod project;
mod proxy_headers;
mod reply;
mod request_counts;
mod request_log;

pub use access::{Access, InvalidAccess};
pub use app::{App, serve};

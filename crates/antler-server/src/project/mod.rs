//! Connects the server to a LangGraph project's Python code: calls its auth handlers (`auth.path`), forwards requests
//! to its web app (`http.app`), and serves the API calls that its graphs make.

pub(crate) mod auth;
mod exchange;
pub(crate) mod loopback;
mod thread_access;
pub(crate) mod web;

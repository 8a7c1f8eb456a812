//! The parts of a request that the project's own Python code handles: `auth.path`, `http.app`, and the calls that its
//! graphs make back to the API.

pub(crate) mod auth;
mod exchange;
pub(crate) mod loopback;
mod thread_access;
pub(crate) mod web;

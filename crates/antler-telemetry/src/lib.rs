//! Where `tracing`'s events and spans go: to a log of JSON lines, and to an OpenTelemetry collector.
//!
//! The other crates know nothing of this one. They mark what is to be traced with a span of the target `gen_ai` at the level
//! `TRACE`, which costs nothing unless a [`SpanLayer`] asks for it.

mod exporter;
mod filter;
mod json_log;
mod layer;

pub use exporter::{Exporter, NoTraces};
pub use filter::{QUIET_LOG, log_filter};
pub use json_log::JsonLines;
pub use layer::SpanLayer;

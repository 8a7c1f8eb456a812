//! Responses that are sent in several parts: lists, event streams, and long polls.

mod listing;
mod run;
pub(crate) mod sse;

use std::time::Duration;

pub(crate) use listing::{Selection, json_array, json_array_from_stream, page_response, trim_to_page};
pub(crate) use run::RunLocation;

/// How long an open response may be idle before a heartbeat is sent. Proxies close connections that are idle for long.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(5);
/// Data that is ready to send is combined into writes of about this size.
const WRITE_BUFFER_BYTES: usize = 64 << 10;

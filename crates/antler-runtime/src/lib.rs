//! The life of a run: admission, steps, checkpoints, streams and background jobs.
//!
//! [`Runtime`] is the one way in, for HTTP and for embedded use alike. It knows graphs only as
//! [`GraphFactory`](antler_graph::GraphFactory)s.

mod assistants;
mod background;
mod branch;
mod cluster;
mod crons;
mod error;
mod execution;
mod handles;
mod history_cache;
mod memory_size;
mod metrics;
mod outage;
mod runs;
mod runtime;
mod state;
mod store;
mod stream;
mod threads;
mod transcript;
mod usage;
mod webhooks;

pub use antler_storage::{Backlog, RunSelection, UsageRecord};
pub use assistants::AssistantQuery;
pub use crons::CronQuery;
pub use error::{Result, RuntimeError};
pub use handles::{Assistants, Crons, Runs, Store, Threads};
pub use metrics::{Histogram, RunMetrics, ToolMetrics};
pub use runtime::{Runtime, RuntimeSettings, ThreadExpiry};
pub use state::{HistoryQuery, StateUpdate};
pub use store::{ItemPut, ItemQuery, SemanticIndex, StoreSettings};
pub use stream::{EventId, EventScope, RunSubscription, StreamEvent, ThreadSubscription};
pub use threads::{ThreadQuery, ThreadSpec};
pub use transcript::TranscriptEntry;
pub use webhooks::Webhooks;

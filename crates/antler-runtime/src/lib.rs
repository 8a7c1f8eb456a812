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
mod history_cache;
mod outage;
mod runs;
mod runtime;
mod state;
mod store;
mod stream;
mod tally;
mod threads;
mod transcript;
mod usage;
mod webhooks;
mod weight;

pub use antler_storage::{Backlog, RunSelection, UsageRecord};
pub use assistants::AssistantQuery;
pub use crons::CronQuery;
pub use error::{Result, RuntimeError};
pub use runtime::{Runtime, RuntimeSettings, ThreadExpiry};
pub use state::{HistoryQuery, StateUpdate};
pub use store::{ItemPut, ItemQuery, SemanticIndex, StoreSettings};
pub use stream::{Audience, EventId, Follower, StreamEvent, ThreadFollower};
pub use tally::{Histogram, RunTally, ToolTally};
pub use threads::{ThreadQuery, ThreadSeed};
pub use transcript::TranscriptEntry;
pub use webhooks::Webhooks;

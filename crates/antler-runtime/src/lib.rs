//! The run lifecycle: admission, steps, checkpoints, streams and background jobs.
//!
//! [`Runtime`] is the entry point, for HTTP and for embedded use alike. It hands out one handle for each kind of
//! resource: [`Assistants`], [`Threads`], [`Runs`], [`Crons`] and the [`Store`]. It accesses each graph only through
//! the graph's [`Executor`].

mod assistants;
mod background;
mod branch;
mod crons;
mod environments;
mod error;
mod graphs;
mod histories;
mod hosted;
mod hub;
mod memory_size;
mod metrics;
mod outage;
mod outcome;
mod pending_step;
mod policy;
mod quotas;
mod recorder;
mod runs;
mod runtime;
mod store;
mod stream;
mod tasks;
mod threads;
mod waits;
mod wakeups;
mod webhooks;
mod worker;

pub use antler_storage::{CronRuns, RunSelection, UsageRecord};
pub use assistants::{AssistantQuery, Assistants};
pub use crons::{CronQuery, Crons};
pub use error::{Result, RuntimeError};
pub use graphs::{Executor, ServedGraph};
pub use hosted::{HostedAssistant, HostedThread};
pub use policy::handler_error;
pub use quotas::{DiskQuota, Quotas};
pub use runs::{RunSubscription, Runs};
pub use runtime::{Runtime, RuntimeSettings, ThreadExpiry};
pub use store::{ItemPut, ItemQuery, SemanticIndex, Store, StoreSettings};
pub use stream::{EventId, EventScope, StreamEvent};
pub use threads::{
    FoundThread, HistoryQuery, StateUpdate, ThreadAction, ThreadFork, ThreadQuery, ThreadSpec, ThreadSubscription,
    Threads,
};
pub use webhooks::Webhooks;

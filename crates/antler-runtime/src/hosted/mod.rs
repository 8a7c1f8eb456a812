//! The hosted executor: a project's own graphs, which LangGraph runs in a worker process.
//!
//! The worker computes everything that needs the graph. The runtime stores its checkpoints without decoding them, and
//! copies its events into the run's log.

mod assistant;
mod checkpoints;
mod driver;
mod spans;
mod store;
mod thread;

pub use assistant::HostedAssistant;
pub(crate) use driver::{CANCEL_TIMEOUT, HostedDriver};
pub(crate) use store::serve_store;
pub use thread::HostedThread;

//! Chat operations on a thread: paging through messages, regenerating, branching, compacting, and goals.

mod branch;
mod context;
mod goal;
mod messages;
mod regenerate;
mod subagent_steps;
mod timeline;

use antler_protocol::{Thread, ThreadId, ThreadStatus};
pub use branch::{BranchRequest, BranchedThread};
pub use context::{CompactRequest, CompactionReport, ContextUsage};
pub use goal::{GoalReport, GoalRequest};
pub use messages::MessagePage;
pub use regenerate::{EditRequest, PreparedEdit, PreparedRun};
pub use subagent_steps::{StepEvent, StepQuery};
use timeline::Timeline;
pub(crate) use timeline::is_hidden;

use crate::error::Result;
use crate::{Gateway, GatewayError};

/// The chat operations on one thread, which must belong to the gateway's owner.
pub struct Chat<'a> {
    pub(crate) gateway: &'a Gateway,
    pub(crate) thread_id: ThreadId,
}

impl Gateway {
    pub fn chat(&self, thread_id: ThreadId) -> Chat<'_> {
        Chat {
            gateway: self,
            thread_id,
        }
    }
}

impl Chat<'_> {
    pub(crate) async fn thread(&self) -> Result<Thread> {
        Ok(self.gateway.runtime.threads().get(self.thread_id).await?)
    }

    /// Returns the thread, or a conflict error if it has an unfinished run.
    async fn require_thread_not_busy(&self) -> Result<Thread> {
        let thread = self.thread().await?;
        if thread.status == ThreadStatus::Busy {
            return Err(busy_error());
        }
        Ok(thread)
    }

    /// Fails if the thread runs a hosted (Python) graph. Such a graph stores its checkpoints in another format, so its
    /// history would appear empty here.
    async fn refuse_hosted_graph(&self) -> Result<()> {
        if self.gateway.runtime.threads().hosted(self.thread_id).await?.is_some() {
            return Err(conflict("This route does not serve threads of a Python graph"));
        }
        Ok(())
    }

    async fn timeline(&self) -> Result<Timeline> {
        self.refuse_hosted_graph().await?;
        let history = self.gateway.runtime.threads().checkpoints(self.thread_id).await?;
        Ok(Timeline::new(history))
    }
}

pub(crate) fn busy_error() -> GatewayError {
    conflict("The agent is still working in this thread. Wait for it, or stop it")
}

fn conflict(reason: &str) -> GatewayError {
    GatewayError::Conflict(reason.to_owned())
}

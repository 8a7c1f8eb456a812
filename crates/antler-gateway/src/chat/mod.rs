//! What a chat app does with a thread besides sending it messages.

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

/// One thread of the gateway's owner.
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

    /// The thread, unless it has an unfinished run.
    async fn thread_between_runs(&self) -> Result<Thread> {
        let thread = self.thread().await?;
        if thread.status == ThreadStatus::Busy {
            return Err(busy());
        }
        Ok(thread)
    }

    /// A project's own graph keeps its checkpoints in another form, which would read here as an empty history.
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

pub(crate) fn busy() -> GatewayError {
    conflict("The agent is still working in this thread. Wait for it, or stop it")
}

fn conflict(reason: &str) -> GatewayError {
    GatewayError::Conflict(reason.to_owned())
}

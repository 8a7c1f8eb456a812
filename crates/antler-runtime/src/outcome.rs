//! How a run ends.

use antler_protocol::{Interrupt, RunError, RunStatus};

#[derive(Clone, Debug)]
pub(crate) enum RunOutcome {
    Completed,
    /// At `interrupt_before` or `interrupt_after`, or because a step raised an interrupt.
    Paused(Option<Interrupt>),
    Cancelled,
    Failed(RunError),
}

impl RunOutcome {
    pub(crate) fn status(&self) -> RunStatus {
        match self {
            Self::Completed | Self::Paused(_) => RunStatus::Success,
            Self::Cancelled => RunStatus::Interrupted,
            Self::Failed(_) => RunStatus::Error,
        }
    }
}

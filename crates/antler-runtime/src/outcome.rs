//! How a run ends.

use antler_protocol::finish_reason::{BUDGET_EXHAUSTED, LOOP_DETECTED};
use antler_protocol::{History, Interrupt, RunError, RunId, RunStatus, StopReason};

#[derive(Clone, Debug)]
pub(crate) enum RunOutcome {
    Completed,
    /// The run paused at `interrupt_before` or `interrupt_after`, or because a step raised an interrupt.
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

    /// Returns why the run stopped early, in the cases where its status is still `success`.
    pub(crate) fn stop_reason(&self, run_id: RunId, history: &History) -> Option<StopReason> {
        match self {
            Self::Paused(None) => Some(StopReason::Breakpoint),
            // LangChain's human-in-the-loop interrupts list the calls to review under `action_requests`.
            Self::Paused(Some(interrupt)) if interrupt.value.get("action_requests").is_some() => {
                Some(StopReason::Approval)
            }
            Self::Paused(Some(_)) => Some(StopReason::Interrupt),
            Self::Completed => {
                let newest_first = history.checkpoints().iter().rev();
                let last_message = newest_first
                    .take_while(|checkpoint| checkpoint.run_id == Some(run_id))
                    .find_map(|checkpoint| checkpoint.update.put_messages().last())?;
                match last_message.finish_reason()? {
                    BUDGET_EXHAUSTED => Some(StopReason::BudgetExhausted),
                    LOOP_DETECTED => Some(StopReason::LoopDetected),
                    _ => None,
                }
            }
            Self::Cancelled | Self::Failed(_) => None,
        }
    }
}

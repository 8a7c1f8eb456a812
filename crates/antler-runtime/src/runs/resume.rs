//! Matches a resume value to its interrupt.
//!
//! A run is tied to the interrupt that was pending when its request arrived. A resume value that is sent twice, waits
//! in the queue or is applied to a fork therefore never answers a later interrupt.

use antler_graph::Resume;
use antler_protocol::{History, Interrupt, Limit, Page, Run, RunKwargs, RunRequest, RunStatus, Source, Task, ThreadId};
use antler_storage::StorageError;

use super::Runs;
use super::input::resume_value_for;
use crate::Result;

impl Runs {
    /// If `request` continues the thread, returns the thread's pending interrupt and the run that raised it. The run is
    /// absent if it was deleted.
    pub(super) async fn pending_interrupt(
        &self,
        thread_id: Option<ThreadId>,
        request: &RunRequest,
    ) -> Result<(Option<Interrupt>, Option<Run>)> {
        let continues = request.input.is_none() || request.command.is_some();
        if !continues {
            return Ok((None, None));
        }
        let Some(thread_id) = thread_id else {
            return Ok((None, None));
        };
        let interrupt = match self.storage.thread(thread_id).await {
            Ok(record) => record.thread.interrupts.into_values().flatten().next(),
            // A missing thread is not an error here: the caller goes on to create it, or to refuse the run.
            Err(StorageError::NotFound(_)) => None,
            Err(error) => return Err(error.into()),
        };
        if interrupt.is_none() {
            return Ok((None, None));
        }
        let newest = Page {
            limit: Limit::ONE,
            offset: 0,
        };
        // A run that pauses at an interrupt ends with the status `success`.
        let paused_runs = self.storage.runs(thread_id, Some(RunStatus::Success), newest).await?;
        Ok((interrupt, paused_runs.into_iter().next()))
    }
}

/// Returns the run's interrupt and resume value, if the step that raised the interrupt is still pending at the head of
/// `history`.
pub(crate) fn resume_at_head(kwargs: &RunKwargs, history: &History) -> Option<Resume> {
    let interrupt = kwargs.interrupt.as_ref()?;
    let mut checkpoint = history.head()?;
    // An interrupt's id is the id of the task that raised it, so this walks back to the checkpoint before that task.
    while Task::id_after(checkpoint.id).simple().to_string() != interrupt.id {
        // The step stays pending across a state update or a fork, but not across another step or new input.
        if !matches!(checkpoint.source, Source::Update | Source::Fork) {
            return None;
        }
        checkpoint = history.get(checkpoint.parent?)?;
    }
    let answer = kwargs
        .command
        .as_ref()
        .and_then(|command| resume_value_for(&interrupt.id, command));
    Some(Resume {
        question: interrupt.value.clone(),
        answer,
    })
}

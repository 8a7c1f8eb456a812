//! Keeping an answer to its question.
//!
//! A run is tied to the question that its thread waited on when the request arrived. So an answer that is sent twice, or
//! waits in the queue, or is carried to a fork, never passes for the answer to a later one.

use antler_graph::Resume;
use antler_protocol::{History, Interrupt, Limit, Page, Run, RunKwargs, RunRequest, RunStatus, Source, Task, ThreadId};
use antler_storage::StorageError;

use super::Runs;
use super::input::resume_value_for;
use crate::Result;

impl Runs {
    /// The question that a thread waits on, if `request` continues it, and the run that asked unless that was deleted.
    pub(super) async fn pending_interrupt(
        &self,
        thread_id: Option<ThreadId>,
        request: &RunRequest,
    ) -> Result<(Option<Interrupt>, Option<Run>)> {
        let continues = request.input.is_none() || request.command.is_some();
        let Some(thread_id) = thread_id.filter(|_| continues) else { return Ok((None, None)) };
        let interrupt = match self.storage.thread(thread_id).await {
            Ok(record) => record.thread.interrupts.into_values().flatten().next(),
            // Admission creates the thread, or refuses the run.
            Err(StorageError::NotFound(_)) => None,
            Err(error) => return Err(error.into()),
        };
        if interrupt.is_none() {
            return Ok((None, None));
        }
        let paused = self.storage.runs(thread_id, Some(RunStatus::Success), Page { limit: Limit::ONE, offset: 0 });
        Ok((interrupt, paused.await?.into_iter().next()))
    }
}

/// The run's question and answer, if the step that follows the head of `history` is still the one that asked.
pub(crate) fn resume_at_head(kwargs: &RunKwargs, history: &History) -> Option<Resume> {
    let interrupt = kwargs.interrupt.as_ref()?;
    let mut checkpoint = history.head()?;
    while Task::id_after(checkpoint.id).simple().to_string() != interrupt.id {
        // A new title or a fork leaves the step pending; a step or new input does not.
        let parent = checkpoint.parent.filter(|_| matches!(checkpoint.source, Source::Update | Source::Fork))?;
        checkpoint = history.get(parent)?;
    }
    let answer = kwargs.command.as_ref().and_then(|command| resume_value_for(&interrupt.id, command));
    Some(Resume { question: interrupt.value.clone(), answer })
}

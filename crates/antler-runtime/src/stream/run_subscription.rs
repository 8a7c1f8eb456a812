//! One client's view of a run: its events from some point on, or only its result.

use std::sync::Arc;

use antler_protocol::{CancelAction, Run, RunError, State};
use antler_storage::RunSelection;

use super::event_log::Read;
use super::{EventId, EventLog, EventScope, RunEnd, StreamEvent, archive};
use crate::{Result, Runtime, RuntimeError};

/// How many stored batches one read loads.
pub(super) const MAX_BATCHES_PER_READ: u32 = 8;

pub struct RunSubscription {
    runtime: Runtime,
    run: Arc<Run>,
    event_log: Arc<EventLog>,
    cursor: EventId,
    cancels_on_drop: bool,
}

impl RunSubscription {
    pub(crate) fn new(runtime: Runtime, run: Arc<Run>, event_log: Arc<EventLog>, cursor: EventId) -> Self {
        event_log.admit();
        if runtime.suspending.is_cancelled() && event_log.is_not_local() {
            event_log.end(RunEnd::Suspended);
        }
        Self { runtime, run, event_log, cursor, cancels_on_drop: false }
    }

    /// The run as it was when this began to follow it.
    pub fn run(&self) -> &Run {
        &self.run
    }

    /// Has the run cancelled if this is dropped before the run is over.
    pub fn cancel_on_drop(&mut self) {
        self.cancels_on_drop = true;
    }

    /// Waits for the next events. There are none once the run's end is on disk. Dropping the future loses nothing.
    pub async fn next_events(&mut self) -> Result<Option<Vec<StreamEvent>>> {
        loop {
            let mut events = self.read().await?;
            let Some(last) = events.last() else { return Ok(None) };
            self.cursor = last.id;
            events.retain(|event| event.scope() == EventScope::Run);
            if !events.is_empty() {
                return Ok(Some(events));
            }
        }
    }

    async fn read(&self) -> Result<Vec<StreamEvent>> {
        let stored_events = || self.runtime.retry_read_until_shutdown(|| self.stored_events());
        Ok(match self.event_log.read(self.cursor).await {
            Read::Events(events) => events,
            Read::Evicted => match stored_events().await? {
                // They went with their run, which another process rolled back or deleted.
                events if events.is_empty() && self.event_log.is_not_local() => match self.ending().await {
                    RunEnd::Suspended => return Err(RuntimeError::ShuttingDown),
                    _ => events,
                },
                events if events.is_empty() => return Err(RuntimeError::NotFound("Stored events of this run".into())),
                events => events,
            },
            Read::Ended(RunEnd::Unknown) if self.cursor < EventId::END => stored_events().await?,
            Read::Ended(RunEnd::Suspended) => return Err(RuntimeError::ShuttingDown),
            Read::Ended(_) => Vec::new(),
        })
    }

    /// Waits for the run to end, and gives the thread's state or the run's error. Dropping the future loses nothing.
    pub async fn result(&self) -> Result<Result<State, RunError>> {
        match self.ending().await {
            RunEnd::Finished(state) if !self.run.status.is_finished() => Ok(Ok(state)),
            RunEnd::Failed(error) => Ok(Err(error)),
            RunEnd::Suspended => Err(RuntimeError::ShuttingDown),
            RunEnd::Finished(_) | RunEnd::Unknown => {
                self.runtime.retry_read_until_shutdown(|| self.stored_result()).await
            }
        }
    }

    async fn stored_result(&self) -> Result<Result<State, RunError>> {
        match self.runtime.run(self.run.thread_id, self.run.run_id).await {
            Ok(Run { error: Some(error), .. }) => Ok(Err(error)),
            // A run that was rolled back is gone, and its thread is as it was before.
            Ok(_) | Err(RuntimeError::NotFound(_)) => {
                let thread = self.runtime.thread(self.run.thread_id).await?;
                let interrupts = thread.interrupts.values().flatten();
                Ok(Ok(interrupts.fold(thread.values.unwrap_or_default(), |values, asked| values.with_interrupt(asked))))
            }
            Err(error) => Err(error),
        }
    }

    pub(crate) async fn ending(&self) -> RunEnd {
        self.event_log.ending().await
    }

    async fn stored_events(&self) -> Result<Vec<StreamEvent>> {
        let storage = &self.runtime.storage;
        let batches = storage.event_batches_after(self.run.run_id, self.cursor.into(), MAX_BATCHES_PER_READ).await?;
        if batches.is_empty() {
            return Ok(Vec::new());
        }
        let history = self.runtime.checkpoints(self.run.thread_id).await?;
        archive::unpack_after(self.cursor, &batches, &history)
    }
}

impl Drop for RunSubscription {
    fn drop(&mut self) {
        if !self.cancels_on_drop || self.event_log.has_ended() || self.runtime.draining.is_cancelled() {
            return;
        }
        let (runtime, run) = (self.runtime.clone(), RunSelection::Runs(self.run.thread_id, vec![self.run.run_id]));
        let cancel = async move {
            if let Err(error) = runtime.cancel_runs(run, CancelAction::Interrupt).await {
                tracing::warn!(%error, "a run whose client hung up could not be cancelled");
            }
        };
        self.runtime.tasks.spawn_on(cancel, &self.runtime.executor);
    }
}

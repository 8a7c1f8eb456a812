//! One client's subscription to a run: its events from some point on, or only its result.

use std::sync::Arc;

use antler_protocol::{CancelAction, Run, RunError, State};
use antler_storage::RunSelection;

use super::Runs;
use crate::hub::LiveRun;
use crate::outage::retry_until_shutdown;
use crate::stream::archive::{self, MAX_BATCHES_PER_READ};
use crate::stream::{EventId, EventScope, Read, RunEnd, StreamEvent};
use crate::{Result, RuntimeError};

pub struct RunSubscription {
    /// This is behind a pointer because it is large, and the futures of a stream hold several copies of this struct.
    runs: Arc<Runs>,
    run: Arc<Run>,
    live_run: Arc<LiveRun>,
    cursor: EventId,
    cancels_on_drop: bool,
}

impl RunSubscription {
    pub(super) fn new(runs: Runs, run: Arc<Run>, live_run: Arc<LiveRun>, cursor: EventId) -> Self {
        live_run.mark_in_database();
        if runs.tasks.is_suspending() {
            live_run.end_unless_local(RunEnd::Suspended);
        }
        Self {
            runs: Arc::new(runs),
            run,
            live_run,
            cursor,
            cancels_on_drop: false,
        }
    }

    /// The run as it was when the subscription began.
    pub fn run(&self) -> &Run {
        &self.run
    }

    /// Makes this subscription cancel the run if it is dropped before the run ends.
    pub fn cancel_on_drop(&mut self) {
        self.cancels_on_drop = true;
    }

    /// Waits for the next events. Returns `None` once the run's end is on disk. This is cancel safe.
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
        let stored_events = || retry_until_shutdown(&self.runs.tasks, || self.stored_events());
        Ok(match self.live_run.events().read(self.cursor).await {
            Read::Events(events) => events,
            Read::Evicted => {
                let events = stored_events().await?;
                if events.is_empty() {
                    if self.live_run.is_local() {
                        return Err(RuntimeError::NotFound("Stored events of this run".into()));
                    }
                    // The stored events were deleted with their run, which another process rolled back or deleted.
                    if matches!(self.wait_for_end().await, RunEnd::Suspended) {
                        return Err(RuntimeError::ShuttingDown);
                    }
                }
                events
            }
            // The run did not end in this process, so its remaining events are in the database. A cursor of `END`
            // means that no events are to be replayed.
            Read::Ended(RunEnd::Unknown) if self.cursor < EventId::END => stored_events().await?,
            Read::Ended(RunEnd::Suspended) => return Err(RuntimeError::ShuttingDown),
            Read::Ended(_) => Vec::new(),
        })
    }

    /// Waits for the run to end, and returns the thread's state or the run's error. This is cancel safe.
    pub async fn result(&self) -> Result<Result<State, RunError>> {
        match self.wait_for_end().await {
            // If the run had finished before the subscription began, the thread may have changed since. Its state is
            // then read from the database.
            RunEnd::Finished(state) if !self.run.status.is_finished() => Ok(Ok(state)),
            RunEnd::Failed(error) => Ok(Err(error)),
            RunEnd::Suspended => Err(RuntimeError::ShuttingDown),
            RunEnd::Finished(_) | RunEnd::Unknown => {
                retry_until_shutdown(&self.runs.tasks, || self.stored_result()).await
            }
        }
    }

    async fn stored_result(&self) -> Result<Result<State, RunError>> {
        match self.runs.get(self.run.thread_id, self.run.run_id).await {
            Ok(Run { error: Some(error), .. }) => Ok(Err(error.without_traceback())),
            // A run that was rolled back is gone, and its thread is as it was before.
            Ok(_) | Err(RuntimeError::NotFound(_)) => {
                let thread = self.runs.threads.get(self.run.thread_id).await?;
                let mut values = thread.values.unwrap_or_default();
                for interrupt in thread.interrupts.values().flatten() {
                    values = values.with_interrupt(interrupt);
                }
                Ok(Ok(values))
            }
            Err(error) => Err(error),
        }
    }

    pub(super) async fn wait_for_end(&self) -> RunEnd {
        self.live_run.events().wait_for_end().await
    }

    async fn stored_events(&self) -> Result<Vec<StreamEvent>> {
        let storage = &self.runs.storage;
        let batches = storage
            .event_batches_after(self.run.run_id, self.cursor.into(), MAX_BATCHES_PER_READ)
            .await?;
        if batches.is_empty() {
            return Ok(Vec::new());
        }
        let history = self.runs.threads.checkpoints(self.run.thread_id).await?;
        archive::unpack_after(self.cursor, batches, &history, storage, self.run.thread_id).await
    }
}

impl Drop for RunSubscription {
    fn drop(&mut self) {
        if !self.cancels_on_drop || self.live_run.events().has_ended() || self.runs.tasks.is_draining() {
            return;
        }
        let runs = self.runs.clone();
        let run = RunSelection::Runs(self.run.thread_id, vec![self.run.run_id]);
        let cancel = async move {
            if let Err(error) = runs.cancel_many(run, CancelAction::Interrupt).await {
                tracing::warn!(%error, "a run whose client disconnected could not be cancelled");
            }
        };
        self.runs.tasks.spawn(cancel);
    }
}

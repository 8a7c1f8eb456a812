//! One client's view of a run: its events from some point on, or only its result.

use std::sync::Arc;

use antler_protocol::{CancelAction, Run, RunError, State};
use antler_storage::RunSelection;

use super::feed::Read;
use super::{Audience, Ending, EventId, Feed, StreamEvent, archive};
use crate::{Result, Runtime, RuntimeError};

/// How many stored batches one read loads.
pub(super) const BATCHES: u32 = 8;

pub struct Follower {
    runtime: Runtime,
    run: Arc<Run>,
    feed: Arc<Feed>,
    cursor: EventId,
    cancels_on_drop: bool,
}

impl Follower {
    pub(crate) fn new(runtime: Runtime, run: Arc<Run>, feed: Arc<Feed>, cursor: EventId) -> Self {
        feed.admit();
        if runtime.suspending.is_cancelled() && feed.is_unattended() {
            feed.end(Ending::Suspended);
        }
        Self { runtime, run, feed, cursor, cancels_on_drop: false }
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
            events.retain(|event| event.audience() == Audience::Run);
            if !events.is_empty() {
                return Ok(Some(events));
            }
        }
    }

    async fn read(&self) -> Result<Vec<StreamEvent>> {
        let stored_events = || self.runtime.read_patiently(|| self.stored_events());
        Ok(match self.feed.read(self.cursor).await {
            Read::Events(events) => events,
            Read::Evicted => match stored_events().await? {
                // They went with their run, which another process rolled back or deleted.
                events if events.is_empty() && self.feed.is_unattended() => match self.ending().await {
                    Ending::Suspended => return Err(RuntimeError::ShuttingDown),
                    _ => events,
                },
                events if events.is_empty() => return Err(RuntimeError::NotFound("Stored events of this run".into())),
                events => events,
            },
            Read::Ended(Ending::Unattended) if self.cursor < EventId::END => stored_events().await?,
            Read::Ended(Ending::Suspended) => return Err(RuntimeError::ShuttingDown),
            Read::Ended(_) => Vec::new(),
        })
    }

    /// Waits for the run to end, and gives the thread's state or the run's error. Dropping the future loses nothing.
    pub async fn result(&self) -> Result<Result<State, RunError>> {
        match self.ending().await {
            Ending::Reached(state) if !self.run.status.is_finished() => Ok(Ok(state)),
            Ending::Failed(error) => Ok(Err(error)),
            Ending::Suspended => Err(RuntimeError::ShuttingDown),
            Ending::Reached(_) | Ending::Unattended => self.runtime.read_patiently(|| self.stored_result()).await,
        }
    }

    async fn stored_result(&self) -> Result<Result<State, RunError>> {
        match self.runtime.run(self.run.thread_id, self.run.run_id).await {
            Ok(Run { error: Some(error), .. }) => Ok(Err(error)),
            // A run that was rolled back is gone, and its thread is as it was before.
            Ok(_) | Err(RuntimeError::NotFound(_)) => {
                let thread = self.runtime.thread(self.run.thread_id).await?;
                let questions = thread.interrupts.values().flatten();
                Ok(Ok(questions.fold(thread.values.unwrap_or_default(), |values, asked| values.with_interrupt(asked))))
            }
            Err(error) => Err(error),
        }
    }

    pub(crate) async fn ending(&self) -> Ending {
        self.feed.ending().await
    }

    async fn stored_events(&self) -> Result<Vec<StreamEvent>> {
        let storage = &self.runtime.storage;
        let batches = storage.event_batches_after(self.run.run_id, self.cursor.into(), BATCHES).await?;
        if batches.is_empty() {
            return Ok(Vec::new());
        }
        let history = self.runtime.checkpoints(self.run.thread_id).await?;
        archive::unpack_after(self.cursor, &batches, &history)
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        if !self.cancels_on_drop || self.feed.has_ended() || self.runtime.draining.is_cancelled() {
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

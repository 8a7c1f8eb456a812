//! A run that this process executes or that has subscribers here.

use std::sync::Weak;

use antler_protocol::{RunId, ThreadId};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::live_runs::LiveRuns;
use crate::stream::{EventId, EventLog, RunEnd};

pub(crate) struct LiveRun {
    thread_id: ThreadId,
    run_id: RunId,
    phase: Mutex<Phase>,
    events: EventLog,
    cancellation: CancellationToken,
    registry: Weak<LiveRuns>,
}

/// Where a run is, as far as this process knows. A run only moves forward through these phases, and may skip one. There
/// is no final phase, because the [`EventLog`] records that the run has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    /// The run may not be in the database yet, so its absence there does not mean that it has ended.
    Unconfirmed,
    /// The run is in the database. It is queued, or another process executes it.
    Elsewhere,
    /// This process executes the run, and will end its log.
    Local,
}

impl LiveRun {
    pub(super) fn new(thread_id: ThreadId, run_id: RunId, registry: Weak<LiveRuns>) -> Self {
        Self {
            thread_id,
            run_id,
            phase: Phase::Unconfirmed.into(),
            events: EventLog::default(),
            cancellation: CancellationToken::new(),
            registry,
        }
    }

    pub(crate) fn thread_id(&self) -> ThreadId {
        self.thread_id
    }

    pub(crate) fn run_id(&self) -> RunId {
        self.run_id
    }

    pub(crate) fn events(&self) -> &EventLog {
        &self.events
    }

    /// Cancelling this token stops the run, if this process executes it.
    pub(crate) fn cancellation(&self) -> &CancellationToken {
        &self.cancellation
    }

    pub(crate) fn phase(&self) -> Phase {
        *self.phase.lock()
    }

    pub(crate) fn is_local(&self) -> bool {
        self.phase() == Phase::Local
    }

    /// Records that the run is in the database.
    pub(crate) fn mark_in_database(&self) {
        let mut phase = self.phase.lock();
        if *phase == Phase::Unconfirmed {
            *phase = Phase::Elsewhere;
        }
    }

    pub(super) fn make_local(&self) {
        *self.phase.lock() = Phase::Local;
    }

    /// Records that another process has stored the run's events up to `stored`.
    pub(crate) fn mark_stored_remotely(&self, stored: EventId) {
        self.unless_local(|| self.events.mark_stored_remotely(stored));
    }

    /// Ends the run's log, unless this process executes the run and will do that itself.
    pub(crate) fn end_unless_local(&self, run_end: RunEnd) {
        self.unless_local(|| self.events.end(run_end));
    }

    /// Holds the lock during `change`, so that the run cannot become local in the middle of it.
    fn unless_local(&self, change: impl FnOnce()) {
        let phase = self.phase.lock();
        if *phase != Phase::Local {
            change();
        }
    }
}

impl Drop for LiveRun {
    fn drop(&mut self) {
        if let Some(registry) = self.registry.upgrade() {
            registry.remove_dropped(self.run_id);
        }
    }
}

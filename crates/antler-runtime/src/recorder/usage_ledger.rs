//! Adds up a run's model usage over all of its attempts.

use antler_protocol::{Usage, UsageEntry, UsageSummary};
use parking_lot::Mutex;

#[derive(Default)]
pub(crate) struct UsageLedger(Mutex<Ledger>);

#[derive(Default)]
struct Ledger {
    summary: UsageSummary,
    has_unsaved_entries: bool,
}

impl UsageLedger {
    /// Starts from the usage that earlier attempts saved.
    pub(crate) fn restore(&self, saved: UsageSummary) {
        self.0.lock().summary = saved;
    }

    pub(super) fn add(&self, entry: UsageEntry) {
        let mut ledger = self.0.lock();
        ledger.summary.add(entry);
        ledger.has_unsaved_entries = true;
    }

    pub(super) fn total(&self) -> Usage {
        self.0.lock().summary.total().clone()
    }

    /// Returns the summary, or `None` if the run has not called a model.
    pub(crate) fn summary(&self) -> Option<UsageSummary> {
        let ledger = self.0.lock();
        if ledger.summary.breakdown().is_empty() {
            return None;
        }
        Some(ledger.summary.clone())
    }

    /// Returns the summary if it has changed since the last call.
    pub(super) fn take_unsaved(&self) -> Option<UsageSummary> {
        let mut ledger = self.0.lock();
        if !ledger.has_unsaved_entries {
            return None;
        }
        ledger.has_unsaved_entries = false;
        Some(ledger.summary.clone())
    }
}

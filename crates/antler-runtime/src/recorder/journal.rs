//! The journal of a run's current step, and the step's running tool calls that have side effects.
//!
//! The journal records what the step has done so far, so that a later attempt at the step does not repeat that work.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use antler_protocol::CheckpointId;
use antler_storage::JournalWrite;
use parking_lot::Mutex;
use tokio::sync::watch;
use uuid::Uuid;

use super::SaveDeadline;

pub(crate) struct Journal {
    entries: Mutex<Entries>,
    /// The keys of the tool calls with side effects that have started and not finished.
    running_effects: watch::Sender<HashSet<Uuid>>,
    deadline: SaveDeadline,
}

#[derive(Default)]
struct Entries {
    /// The [pending step](crate::pending_step). It is `None` while the run's input is applied.
    step: Option<CheckpointId>,
    /// The entries that earlier attempts at the step wrote.
    from_earlier_attempts: HashMap<Uuid, String>,
    has_new_entries: bool,
    unsaved: Vec<JournalWrite>,
    /// A step that was pending before this run, and that this run has completed.
    inherited: Option<CheckpointId>,
}

impl Journal {
    pub(super) fn new(deadline: SaveDeadline) -> Self {
        Self {
            entries: Mutex::default(),
            running_effects: watch::Sender::default(),
            deadline,
        }
    }

    pub(crate) fn begin_step(&self, step: CheckpointId, from_earlier_attempts: HashMap<Uuid, String>) {
        let mut entries = self.entries.lock();
        entries.step = Some(step);
        entries.from_earlier_attempts = from_earlier_attempts;
        entries.has_new_entries = false;
    }

    /// Deletes the step's entries. Call this after buffering the step's checkpoint, so that no commit has the deletion
    /// without the checkpoint.
    ///
    /// A step is inherited if an earlier run left it pending. Its entries are then kept until this run's final commit,
    /// because rolling this run back would make the step pending again, and the entries would be needed.
    pub(crate) fn complete_step(&self, is_inherited: impl FnOnce(CheckpointId) -> bool) {
        let mut entries = self.entries.lock();
        let Some(step) = entries.step.take() else { return };
        if !entries.has_new_entries && entries.from_earlier_attempts.is_empty() {
            return;
        }
        entries.from_earlier_attempts.clear();
        if is_inherited(step) {
            entries.inherited = Some(step);
        } else {
            let is_of_step = |write: &JournalWrite| match write {
                JournalWrite::Put { step: write_step, .. } => *write_step == step,
                _ => false,
            };
            entries.unsaved.retain(|write| !is_of_step(write));
            entries.unsaved.push(JournalWrite::Clear { step });
        }
        // A tool call whose future was dropped, for example because its subagent timed out, never recorded its end, so
        // its key is still in the set.
        self.running_effects.send_modify(HashSet::clear);
    }

    /// Returns the write that deletes an inherited step's entries, which must be part of the run's final commit.
    pub(super) fn final_write(&self) -> Option<JournalWrite> {
        self.entries.lock().inherited.map(|step| JournalWrite::Clear { step })
    }

    /// Waits until no tool call with side effects is in progress.
    pub(crate) async fn effects_finished(&self) {
        // This cannot fail, because `self` holds the sender.
        let _ = self.running_effects.subscribe().wait_for(HashSet::is_empty).await;
    }

    pub(super) fn read(&self, key: Uuid) -> Option<String> {
        self.entries.lock().from_earlier_attempts.get(&key).cloned()
    }

    /// Records an entry. If [`Self::begin_effect`] was called with this key, the entry also marks that effect's end.
    pub(super) fn write(&self, key: Uuid, entry: String) {
        self.put(key, entry);
        self.running_effects.send_if_modified(|running| running.remove(&key));
    }

    pub(super) fn begin_effect(&self, key: Uuid, entry: String) {
        self.put(key, entry);
        self.running_effects.send_if_modified(|running| running.insert(key));
    }

    pub(super) fn take_unsaved(&self) -> Vec<JournalWrite> {
        std::mem::take(&mut self.entries.lock().unsaved)
    }

    fn put(&self, key: Uuid, entry: String) {
        let mut entries = self.entries.lock();
        let step = entries.step.expect("only a step writes to the journal");
        entries.unsaved.push(JournalWrite::Put { step, key, entry });
        entries.has_new_entries = true;
        self.deadline.save_within(Duration::ZERO);
    }
}

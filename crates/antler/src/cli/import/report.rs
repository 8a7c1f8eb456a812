//! Counts what an import has copied, and collects notes on what it skipped. The notes are printed last, so that they do
//! not scroll away.

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use parking_lot::Mutex;

use crate::cli::{Exit, printable};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CopyOutcome {
    Copied,
    /// The object was imported before, and has since grown at the source.
    Extended,
    AlreadyPresent,
}

/// The outcomes for one kind of object.
#[derive(Default)]
pub(super) struct Counts {
    copied: usize,
    extended: usize,
    present: usize,
    failed: usize,
}

impl Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} copied", self.copied)?;
        let others = [
            (self.extended, "extended"),
            (self.present, "here already"),
            (self.failed, "failed"),
        ];
        others
            .iter()
            .filter(|(count, _)| *count > 0)
            .try_for_each(|(count, what)| write!(f, ", {count} {what}"))
    }
}

#[derive(Default)]
pub(super) struct Report {
    /// Messages for the user about what was changed or left out.
    notes: Mutex<BTreeSet<String>>,
    has_failures: AtomicBool,
}

impl Report {
    pub(super) fn note(&self, note: impl Into<String>) {
        self.notes.lock().insert(note.into());
    }

    /// Counts an outcome. A failure is printed at once, and does not stop the import.
    pub(super) fn count(
        &self,
        counts: &mut Counts,
        object: impl Display,
        outcome: Result<CopyOutcome>,
    ) -> io::Result<()> {
        match outcome {
            Ok(CopyOutcome::Copied) => counts.copied += 1,
            Ok(CopyOutcome::Extended) => counts.extended += 1,
            Ok(CopyOutcome::AlreadyPresent) => counts.present += 1,
            Err(error) => {
                counts.failed += 1;
                self.has_failures.store(true, Ordering::Relaxed);
                writeln!(
                    io::stderr(),
                    "{}",
                    printable(&format!("antler: {object} was not copied: {error:#}"))
                )?;
            }
        }
        Ok(())
    }

    pub(super) fn finish(&self) -> io::Result<Exit> {
        for note in self.notes.lock().iter() {
            writeln!(io::stdout(), "{}", printable(note))?;
        }
        Ok(if self.has_failures.load(Ordering::Relaxed) {
            Exit::Failure
        } else {
            Exit::Success
        })
    }
}

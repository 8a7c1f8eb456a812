//! The writes that a running step has made so far, and the state with those writes applied.

use antler_protocol::{State, Update};

use crate::{Next, Step, Write};

pub(super) struct PendingWrites {
    state: State,
    writes: Vec<Write>,
}

impl PendingWrites {
    pub(super) fn new(state: &State) -> Self {
        Self {
            state: state.clone(),
            writes: Vec::new(),
        }
    }

    pub(super) fn state(&self) -> &State {
        &self.state
    }

    pub(super) fn write_for_hook(&mut self, middleware: &str, hook: &str, update: Update) {
        self.write(format_args!("{middleware}.{hook}"), update);
    }

    /// Applies and records `update`. An update that changes nothing is not recorded.
    pub(super) fn write(&mut self, source: impl ToString, update: Update) {
        let update = self.state.changes_in(update);
        if !update.is_empty() {
            self.state = self.state.with(&update);
            self.writes.push(Write {
                source: source.to_string(),
                update,
            });
        }
    }

    pub(super) fn into_step(self, next: Next) -> Step {
        Step {
            writes: self.writes,
            next,
        }
    }
}

//! Identifies the step that is pending at a checkpoint. The journal is keyed by this identity.
//!
//! A step can stay pending across several checkpoints: a cancellation saves its partial results, a client updates the
//! title, or a run forks. The step is identified by the first of those checkpoints. Once a step has completed, running
//! it again is a new step.

use std::collections::{HashMap, HashSet};

use antler_protocol::{Checkpoint, CheckpointId, History, Source};

/// Returns the checkpoint at which the step that follows `at` became pending.
pub(crate) fn pending_step(history: &History, at: CheckpointId) -> CheckpointId {
    // Maps each visited checkpoint's id to that checkpoint and the step that is pending at it.
    let mut steps = HashMap::<CheckpointId, (&Checkpoint, CheckpointId)>::new();
    let mut completed = HashSet::new();
    for checkpoint in history.checkpoints() {
        let mut step = checkpoint.id;
        if let Some(&(parent, parents_step)) = checkpoint.parent.and_then(|parent| steps.get(&parent)) {
            let same_node_is_next = checkpoint.next == parent.next;
            let starts_new_turn = checkpoint.source == Source::Input;
            if same_node_is_next && !starts_new_turn {
                // The parent's step may have completed on another branch, if this checkpoint forks from the parent.
                if !completed.contains(&parents_step) {
                    step = parents_step;
                }
            } else if checkpoint.source == Source::Loop {
                // The graph itself has moved past the parent's step, so that step has completed.
                completed.insert(parents_step);
            }
        }
        if checkpoint.id == at {
            return step;
        }
        steps.insert(checkpoint.id, (checkpoint, step));
    }
    at
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use antler_graph::StateSchema;
    use antler_protocol::Update;

    use super::*;
    use crate::branch::{Author, Branch};

    /// Adds a checkpoint under `parent`, and returns its id and its pending step.
    fn add(
        history: &mut History,
        parent: Option<CheckpointId>,
        source: Source,
        next: &str,
    ) -> (CheckpointId, CheckpointId) {
        let author = Author {
            run_id: None,
            metadata: Arc::default(),
        };
        let mut branch = Branch::new(history.clone(), parent, &StateSchema::default(), author).unwrap();
        branch.add_checkpoint(source, Update::default(), Some(next.to_owned()));
        *history = branch.history().clone();
        (branch.tip().id, pending_step(history, branch.tip().id))
    }

    #[test]
    fn a_step_keeps_its_identity_until_it_completes() {
        let history = &mut History::default();
        let (first, _) = add(history, None, Source::Loop, "tools");
        for source in [Source::Loop, Source::Update] {
            assert_eq!(add(history, None, source, "tools").1, first);
        }
        let (new_turn, step) = add(history, None, Source::Input, "tools");
        assert_eq!(step, new_turn);
        assert_eq!(add(history, Some(first), Source::Fork, "tools").1, first);

        add(history, None, Source::Loop, "model");

        let (fork, step) = add(history, Some(first), Source::Fork, "tools");
        assert_eq!(step, fork);
        assert_eq!(add(history, None, Source::Update, "tools").1, fork);
    }
}

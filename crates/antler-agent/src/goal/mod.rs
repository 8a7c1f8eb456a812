//! Thread goals. While a thread has a goal, a model evaluates each finished turn, and the agent continues automatically
//! until the goal is met.

mod continuation;
mod evaluation;

use antler_graph::Channel;
use antler_protocol::{State, Timestamp};
pub(crate) use continuation::WithGoal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The thread's goal, which is null once it is met or cleared. The channel is thread-wide, so that a run that starts
/// from an older checkpoint keeps the current goal.
pub(crate) const GOAL: Channel<Option<Goal>> = Channel::replacing(Goal::KEY);

/// The state's `goal`, in DeerFlow's format. A client needs to write only `objective`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Goal {
    pub objective: String,
    #[serde(default)]
    status: GoalStatus,
    #[serde(default)]
    created_at: String,
    #[serde(default)]
    updated_at: String,
    /// How often the agent has continued since the user's last message.
    #[serde(default)]
    continuation_count: u32,
    #[serde(default = "default_max_continuations")]
    max_continuations: u32,
    /// How many continuations in a row have brought the goal no closer.
    #[serde(default)]
    no_progress_count: u32,
    #[serde(default = "default_max_no_progress")]
    max_no_progress_continuations: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    last_evaluation: Option<Evaluation>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum GoalStatus {
    #[default]
    Active,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
struct Evaluation {
    satisfied: bool,
    #[serde(default)]
    blocker: Blocker,
    #[serde(default)]
    reason: String,
}

/// Why a goal is not met.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Blocker {
    NeedsUserInput,
    ExternalWait,
    RunFailed,
    /// More work can meet the goal. This is the only case in which the agent continues.
    #[default]
    #[serde(other)]
    GoalNotMetYet,
}

impl Goal {
    /// The key of the state that holds the goal.
    pub const KEY: &str = "goal";
    pub const MAX_CONTINUATIONS: u32 = 8;

    pub fn new(objective: String, max_continuations: u32) -> Self {
        let created_at = now();
        Self {
            objective,
            status: GoalStatus::Active,
            updated_at: created_at.clone(),
            created_at,
            continuation_count: 0,
            max_continuations,
            no_progress_count: 0,
            max_no_progress_continuations: default_max_no_progress(),
            last_evaluation: None,
        }
    }

    pub fn of(state: &State) -> Option<Self> {
        GOAL.get(state).flatten()
    }

    /// Resets the counters at the start of a turn, because each user message allows a new series of continuations.
    pub(crate) fn restarted(mut self) -> Self {
        for time in [&mut self.created_at, &mut self.updated_at] {
            if time.is_empty() {
                *time = now();
            }
        }
        Self {
            continuation_count: 0,
            no_progress_count: 0,
            ..self
        }
    }

    /// Records an evaluation that found the goal unmet. Returns whether the agent continues.
    fn record_unmet(&mut self, evaluation: Evaluation, made_progress: bool) -> bool {
        // The first evaluation follows the user's message, not a continuation, so it never counts as a continuation
        // without progress.
        if made_progress || self.continuation_count == 0 {
            self.no_progress_count = 0;
        } else {
            self.no_progress_count += 1;
        }
        let continues = evaluation.blocker == Blocker::GoalNotMetYet
            && self.continuation_count < self.max_continuations.min(Self::MAX_CONTINUATIONS)
            && self.no_progress_count < self.max_no_progress_continuations;
        if continues {
            self.continuation_count += 1;
        }
        self.last_evaluation = Some(evaluation);
        self.updated_at = now();
        continues
    }
}

fn now() -> String {
    Timestamp::now().to_string()
}

fn default_max_continuations() -> u32 {
    Goal::MAX_CONTINUATIONS
}

fn default_max_no_progress() -> u32 {
    2
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Counts the agent's continuations when every evaluation has `blocker`, and `made_progress` cycles through
    /// `progress`.
    fn continuations(blocker: Blocker, progress: &[bool]) -> usize {
        let mut goal = Goal::new("x".to_owned(), Goal::MAX_CONTINUATIONS);
        let unmet = Evaluation {
            satisfied: false,
            blocker,
            reason: String::new(),
        };
        let evaluations = progress.iter().cycle();
        evaluations
            .take_while(|&&made_progress| goal.record_unmet(unmet.clone(), made_progress))
            .count()
    }

    #[test]
    fn the_agent_stops_at_either_limit_or_when_it_is_blocked() {
        assert_eq!(continuations(Blocker::GoalNotMetYet, &[true]), 8);
        assert_eq!(continuations(Blocker::GoalNotMetYet, &[false]), 2);
        assert_eq!(continuations(Blocker::GoalNotMetYet, &[true, false]), 8);
        assert_eq!(continuations(Blocker::NeedsUserInput, &[true]), 0);
    }
}

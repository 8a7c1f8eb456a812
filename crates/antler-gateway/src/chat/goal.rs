//! Sets, reads and clears a thread's goal, which is one key of its state.

use antler_agent::Goal;
use antler_protocol::{IfExists, JsonObject, json};
use antler_runtime::{RuntimeError, StateUpdate, ThreadSpec};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Chat, conflict};
use crate::error::Result;
use crate::{GatewayError, LEAD_AGENT};

const MAX_OBJECTIVE_CHARS: usize = 4000;

#[derive(Deserialize, ToSchema)]
pub struct GoalRequest {
    pub objective: String,
    /// How many times the agent may continue on its own after a user's message. The default and the maximum are 8.
    pub max_continuations: Option<u32>,
}

#[derive(Serialize, ToSchema)]
pub struct GoalReport {
    #[schema(value_type = Option<Object>)]
    pub goal: Option<Goal>,
}

impl Chat<'_> {
    /// Returns the thread's goal. A thread that does not exist yet has no goal.
    pub async fn goal(&self) -> Result<GoalReport> {
        let goal = match self.thread().await {
            Err(GatewayError::Runtime(RuntimeError::NotFound(_))) => None,
            thread => thread?.values.as_ref().and_then(Goal::of),
        };
        Ok(GoalReport { goal })
    }

    /// Creates the thread if it does not exist, because a goal may be a chat's first input.
    pub async fn set_goal(&self, request: GoalRequest) -> Result<GoalReport> {
        let goal = request.into_goal()?;
        let runtime = &self.gateway.runtime;
        let mut metadata = JsonObject::new();
        // On a server with several graphs, a thread's state can be written only if its metadata has a `graph_id`.
        if runtime.graph_schema(LEAD_AGENT).is_ok() {
            metadata.insert("graph_id".to_owned(), LEAD_AGENT.into());
        }
        let spec = ThreadSpec {
            thread_id: Some(self.thread_id),
            metadata,
            if_exists: IfExists::DoNothing,
            ..ThreadSpec::default()
        };
        runtime.threads().create(spec).await?;
        self.refuse_hosted_graph().await?;
        self.write_goal(Some(goal)).await?;
        // A graph without a goal channel ignores the write, so the goal is read back to check that it was stored.
        match self.goal().await? {
            GoalReport { goal: None } => Err(conflict("This thread's graph has no goals")),
            report => Ok(report),
        }
    }

    pub async fn clear_goal(&self) -> Result<GoalReport> {
        if self.goal().await?.goal.is_some() {
            self.write_goal(None).await?;
        }
        Ok(GoalReport { goal: None })
    }

    async fn write_goal(&self, goal: Option<Goal>) -> Result<()> {
        let update = StateUpdate {
            values: vec![JsonObject::from_iter([(Goal::KEY.to_owned(), json::to_value(&goal))])],
            ..StateUpdate::default()
        };
        let threads = self.gateway.runtime.threads();
        threads.update_state(self.thread_id, update).await?;
        Ok(())
    }
}

impl GoalRequest {
    fn into_goal(self) -> Result<Goal> {
        let objective = self.objective.trim();
        if !(1..=MAX_OBJECTIVE_CHARS).contains(&objective.chars().count()) {
            let detail = format!("objective: must have 1 to {MAX_OBJECTIVE_CHARS} characters");
            return Err(GatewayError::Invalid(detail));
        }
        let max_continuations = self.max_continuations.unwrap_or(Goal::MAX_CONTINUATIONS);
        if max_continuations > Goal::MAX_CONTINUATIONS {
            let detail = format!("max_continuations: must be at most {}", Goal::MAX_CONTINUATIONS);
            return Err(GatewayError::Invalid(detail));
        }
        Ok(Goal::new(objective.to_owned(), max_continuations))
    }
}

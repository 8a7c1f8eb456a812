//! Warns the model when the run's budget is low, and ends the turn with a fixed reply once the budget is exhausted.
//!
//! The check comes before a model call, so the tools that the last reply requested have run, and no paid work is lost.

use antler_graph::{Context, GraphError, Middleware, ModelResponse, NextModel};
use antler_model::ChatRequest;
use antler_protocol::finish_reason::BUDGET_EXHAUSTED;
use antler_protocol::{Message, SharedMessage, State, Update};
use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::json;

use crate::budget::{Budget, BudgetStatus};
use crate::prompts::{self, fill};

pub(crate) struct TokenBudget {
    budget: Budget,
    /// The id of the message that the warning follows. This id is not saved in the thread's state, because each
    /// run has a separate budget.
    warned_after: Mutex<Option<String>>,
}

impl TokenBudget {
    pub(crate) fn new(budget: Budget) -> Self {
        Self {
            budget,
            warned_after: Mutex::default(),
        }
    }

    /// Appends the warning to the request the first time, and inserts it at the same position in the run's later
    /// requests. Moving the warning would invalidate Claude's later thinking blocks, which are valid only while
    /// everything before them is unchanged.
    fn insert_warning(&self, messages: &mut Vec<SharedMessage>, limit: &str) {
        let mut warned_after = self.warned_after.lock();
        let warned_index = messages
            .iter()
            .rposition(|message| warned_after.as_ref() == Some(&message.id));
        let position = warned_index.map_or(messages.len(), |warned_index| warned_index + 1);
        *warned_after = messages[..position].last().map(|message| message.id.clone());
        messages.insert(
            position,
            Message::human(fill(prompts::BUDGET_WARNING, &[("limit", limit)])).into(),
        );
    }
}

#[async_trait]
impl Middleware for TokenBudget {
    fn name(&self) -> &'static str {
        "TokenBudgetMiddleware"
    }

    async fn wrap_model_call(
        &self,
        mut request: ChatRequest,
        state: &State,
        context: &Context,
        next: NextModel<'_>,
    ) -> Result<ModelResponse, GraphError> {
        let usage = context.usage();
        match self.budget.status(&usage) {
            BudgetStatus::Within => {}
            BudgetStatus::Low(limit) => self.insert_warning(&mut request.messages, &limit),
            BudgetStatus::Exhausted(limit) => {
                context.report(&json!({"type": BUDGET_EXHAUSTED, "limit": limit, "usage": usage}));
                let mut message = Message::ai(fill(prompts::BUDGET_STOP, &[("limit", &limit)]));
                message.set_finish_reason(BUDGET_EXHAUSTED);
                context.show_reply(&message);
                return Ok(ModelResponse {
                    message,
                    update: Update::default(),
                });
            }
        }
        next.run(request, state, context).await
    }
}

pub(crate) fn ran_out_of_budget(reply: &Message) -> bool {
    reply.finish_reason() == Some(BUDGET_EXHAUSTED)
}

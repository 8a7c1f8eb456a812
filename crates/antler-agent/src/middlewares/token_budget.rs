//! Tells the model when the run's budget is low, and answers in its place once that is gone.
//!
//! The stop comes before a model call, so the tools that the last reply asked for have run, and nothing paid for is lost.

use antler_graph::{Context, GraphError, Middleware, ModelResponse, NextModel};
use antler_model::ChatRequest;
use antler_protocol::{Message, State, Update};
use async_trait::async_trait;
use serde_json::json;

use crate::budget::{Budget, Standing};
use crate::prompts::{self, fill};

const FINISH_REASON: &str = "finish_reason";
const EXHAUSTED: &str = "budget_exhausted";

pub(super) struct TokenBudget(pub(super) Budget);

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
        match self.0.standing(&usage) {
            Standing::Within => {}
            // Last in the request and not kept, since the next run has a budget of its own.
            Standing::Low(limit) => {
                request.messages.push(Message::human(fill(prompts::BUDGET_WARNING, &[("limit", &limit)])).into());
            }
            Standing::Exhausted(limit) => {
                context.report(&json!({"type": EXHAUSTED, "limit": limit, "usage": usage}));
                let mut message = Message::ai(fill(prompts::BUDGET_STOP, &[("limit", &limit)]));
                message.response_metadata.insert(FINISH_REASON.to_owned(), EXHAUSTED.into());
                context.show_reply(&message);
                return Ok(ModelResponse { message, update: Update::default() });
            }
        }
        next.run(request, state, context).await
    }
}

pub(crate) fn ran_out_of_budget(reply: &Message) -> bool {
    reply.response_metadata.get(FINISH_REASON).is_some_and(|reason| reason == EXHAUSTED)
}

//! Adds a result, in the model's request only, for each tool call that a cancelled run left without one.

use antler_graph::{Context, GraphError, Middleware, ModelResponse, NextModel};
use antler_model::{ChatRequest, repair};
use antler_protocol::State;
use async_trait::async_trait;

pub(crate) struct DanglingToolCall;

#[async_trait]
impl Middleware for DanglingToolCall {
    fn name(&self) -> &'static str {
        "DanglingToolCallMiddleware"
    }

    async fn wrap_model_call(
        &self,
        request: ChatRequest,
        state: &State,
        context: &Context,
        next: NextModel<'_>,
    ) -> Result<ModelResponse, GraphError> {
        next.run(
            ChatRequest {
                messages: repair(request.messages),
                ..request
            },
            state,
            context,
        )
        .await
    }
}

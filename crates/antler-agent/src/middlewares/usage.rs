//! Records the usage of each model call. It is the innermost wrapper, so it sees the request that is really sent.

use std::sync::Arc;

use antler_config::AppConfig;
use antler_graph::{Context, GraphError, Middleware, ModelResponse, NextModel};
use antler_model::ChatRequest;
use antler_protocol::State;
use async_trait::async_trait;

use super::summarization::request_tokens;
use crate::usage::{CallerKind, usage_entry_for};

pub(crate) struct UsageMiddleware {
    pub(crate) config: Arc<AppConfig>,
    pub(crate) model_name: String,
    pub(crate) caller: CallerKind,
}

#[async_trait]
impl Middleware for UsageMiddleware {
    fn name(&self) -> &'static str {
        "UsageMiddleware"
    }

    async fn wrap_model_call(
        &self,
        request: ChatRequest,
        state: &State,
        context: &Context,
        next: NextModel<'_>,
    ) -> Result<ModelResponse, GraphError> {
        let response = next.run(request.clone(), state, context).await?;
        let estimate = || request_tokens(&request);
        context.record_usage(usage_entry_for(
            &response.message,
            &self.model_name,
            self.caller,
            &self.config,
            estimate,
        ));
        Ok(response)
    }
}

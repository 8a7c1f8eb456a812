//! Records the usage of each model call. It is the innermost wrapper, so it sees the request that is really sent.

use std::sync::Arc;

use antler_graph::{Context, GraphError, Middleware, ModelResponse, NextModel};
use antler_model::ChatRequest;
use antler_protocol::{CallerKind, State};
use async_trait::async_trait;

use super::summarization::request_tokens;
use crate::agent_config::{AgentConfig, AgentKind};
use crate::usage::usage_entry_for;

pub(super) struct Usage {
    setup: Arc<AgentConfig>,
    caller: CallerKind,
}

impl Usage {
    pub(super) fn new(setup: &Arc<AgentConfig>, agent_kind: AgentKind) -> Self {
        Self {
            setup: setup.clone(),
            caller: if agent_kind == AgentKind::Lead { CallerKind::LeadAgent } else { CallerKind::Subagent },
        }
    }
}

#[async_trait]
impl Middleware for Usage {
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
        let (asked, config) = (&self.setup.model().name, &self.setup.config);
        context
            .record_usage(usage_entry_for(&response.message, asked, self.caller, config, || request_tokens(&request)));
        Ok(response)
    }
}

//! A LangChain `AgentMiddleware`. The Python worker is called only for the hooks that the class overrides.

use std::collections::BTreeSet;

use antler_graph::{Context, GraphError, Middleware, ModelResponse, NextModel, NextTool, ToolError, ToolOutput};
use antler_host::{HostError, Incoming};
use antler_model::ChatRequest;
use antler_protocol::{Message, MessageEdit, State, ToolCall, Update};
use async_trait::async_trait;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::exchange::{Caller, Messages, graph_error, parse_update};
use super::model::tool_specs;
use super::tool::{PythonOutput, tool_error};

/// The exception that the worker raises in a Python `wrap_*` hook when the hook's call to `handler` fails. If the hook
/// does not catch it, Antler reports the handler's original error instead.
const HANDLER_ERROR: &str = "ServerError";

#[derive(Deserialize)]
pub(super) struct MiddlewareDescription {
    name: String,
    hooks: BTreeSet<String>,
}

pub(super) struct PythonMiddleware {
    caller: Caller,
    /// The JSON that every call starts from: the Python class and its constructor arguments.
    params: Value,
    name: &'static str,
    hooks: BTreeSet<String>,
}

/// The request that a Python `wrap_model_call` hook has passed to its `handler`.
#[derive(Deserialize)]
struct ChangedRequest {
    system_prompt: String,
    messages: Vec<Value>,
    tools: Vec<String>,
}

impl PythonMiddleware {
    pub(super) fn new(caller: Caller, params: Value, description: MiddlewareDescription) -> Self {
        Self {
            caller,
            params,
            name: intern(description.name),
            hooks: description.hooks,
        }
    }

    async fn hook(&self, hook: &str, state: &State, context: &Context) -> Result<Update, GraphError> {
        if !self.hooks.contains(hook) {
            return Ok(Update::default());
        }
        let mut params = self.params.clone();
        params["hook"] = hook.into();
        let exchange = self
            .caller
            .open("middleware.hook", params, Messages::default(), state, context)
            .await;
        parse_update(exchange.map_err(graph_error)?.result().await.map_err(graph_error)?)
    }
}

#[async_trait]
impl Middleware for PythonMiddleware {
    fn name(&self) -> &'static str {
        self.name
    }

    async fn before_agent(&self, state: &State, context: &Context) -> Result<Update, GraphError> {
        self.hook("before_agent", state, context).await
    }

    async fn before_model(&self, state: &State, context: &Context) -> Result<Update, GraphError> {
        self.hook("before_model", state, context).await
    }

    /// LangChain's hook expects the reply to be the state's last message. To edit the reply, the hook returns a message
    /// with the same id.
    async fn after_model(&self, reply: &mut Message, state: &State, context: &Context) -> Result<Update, GraphError> {
        if !self.hooks.contains("after_model") {
            return Ok(Update::default());
        }
        let state = state.with(&Update::message(reply.clone()));
        let mut update = self.hook("after_model", &state, context).await?;
        update.messages.retain(|edit| match edit {
            MessageEdit::Put(edited) if edited.id == reply.id => {
                *reply = Message::clone(edited);
                false
            }
            _ => true,
        });
        Ok(update)
    }

    async fn after_agent(&self, state: &State, context: &Context) -> Result<Update, GraphError> {
        self.hook("after_agent", state, context).await
    }

    async fn wrap_model_call(
        &self,
        request: ChatRequest,
        state: &State,
        context: &Context,
        next: NextModel<'_>,
    ) -> Result<ModelResponse, GraphError> {
        if !self.hooks.contains("wrap_model_call") {
            return next.run(request, state, context).await;
        }
        let mut messages = Messages::default();
        let mut params = self.params.clone();
        params["request"] = json!({
            "system_prompt": request.system_prompt,
            "messages": messages.add(&request.messages),
            "tools": tool_specs(&request),
        });
        let exchange = self
            .caller
            .open("middleware.wrap_model_call", params, messages, state, context)
            .await;
        let mut exchange = exchange.map_err(graph_error)?;
        let mut handler_outcome: Option<Result<Update, GraphError>> = None;
        loop {
            match (exchange.next().await, handler_outcome.take()) {
                (Ok(Incoming::Call(handler, arguments)), _) => {
                    let changed: ChangedRequest = arguments.json().map_err(graph_error)?;
                    let messages = changed
                        .messages
                        .into_iter()
                        .map(|message| exchange.messages.read(message));
                    let tools = request.tools.iter().filter(|tool| changed.tools.contains(&tool.name));
                    let next_request = ChatRequest {
                        system_prompt: changed.system_prompt.into(),
                        messages: messages.collect::<Result<_, _>>().map_err(graph_error)?,
                        tools: tools.cloned().collect(),
                    };
                    let response = next.run(next_request, state, context).await;
                    match &response {
                        Ok(response) => handler.reply(&response.message, &[]),
                        Err(error) => handler.fail(error),
                    }
                    handler_outcome = Some(response.map(|response| response.update));
                }
                (Ok(Incoming::Message(_)), last_outcome) => handler_outcome = last_outcome,
                (Ok(Incoming::End(result)), last_outcome) => {
                    let (reply, values) = result.json().map_err(graph_error)?;
                    let message = Message::clone(&*exchange.messages.read(reply).map_err(graph_error)?);
                    // If the hook called no model, or its last call failed, clients may not have seen this reply.
                    if last_outcome.as_ref().is_none_or(Result::is_err) {
                        context.show_reply(&message);
                    }
                    let update = last_outcome
                        .and_then(Result::ok)
                        .unwrap_or_default()
                        .and(parse_update(values)?);
                    return Ok(ModelResponse { message, update });
                }
                (Err(HostError::Raised(failure)), Some(Err(handler_error))) if failure.error == HANDLER_ERROR => {
                    return Err(handler_error);
                }
                (Err(error), _) => return Err(graph_error(error)),
            }
        }
    }

    async fn wrap_tool_call(
        &self,
        call: &ToolCall,
        state: &State,
        context: &Context,
        next: NextTool<'_>,
    ) -> Result<ToolOutput, ToolError> {
        if !self.hooks.contains("wrap_tool_call") {
            return next.run(call, state, context).await;
        }
        let mut params = self.params.clone();
        params["call"] = json!(call);
        let exchange = self
            .caller
            .open("middleware.wrap_tool_call", params, Messages::default(), state, context)
            .await;
        let mut exchange = exchange.map_err(tool_error)?;
        let mut handler_outcome: Option<Result<ToolOutput, ToolError>> = None;
        loop {
            match (exchange.next().await, handler_outcome.take()) {
                (Ok(Incoming::Call(handler, arguments)), _) => {
                    let output = next.run(&arguments.json().map_err(tool_error)?, state, context).await;
                    match &output {
                        Ok(output) => handler.reply(&json!({"content": output.content, "status": output.status}), &[]),
                        Err(error) => handler.fail(error),
                    }
                    handler_outcome = Some(output);
                }
                (Ok(Incoming::Message(_)), last_outcome) => handler_outcome = last_outcome,
                (Ok(Incoming::End(result)), last_outcome) => {
                    let output = result.json::<PythonOutput>().map_err(tool_error)?.into_output()?;
                    let handler_output = last_outcome.and_then(Result::ok).unwrap_or_default();
                    return Ok(ToolOutput {
                        update: handler_output.update.and(output.update),
                        ends_turn: handler_output.ends_turn || output.ends_turn,
                        ..output
                    });
                }
                (Err(HostError::Raised(failure)), Some(Err(handler_error))) if failure.error == HANDLER_ERROR => {
                    return Err(handler_error);
                }
                (Err(error), _) => return Err(tool_error(error)),
            }
        }
    }
}

/// Leaks each distinct name once, because [`Middleware::name`] returns a `'static` string. The configuration bounds the
/// number of names.
fn intern(name: String) -> &'static str {
    static NAMES: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock();
    if let Some(interned) = names.get(name.as_str()).copied() {
        return interned;
    }
    let name = &*name.leak();
    names.insert(name);
    name
}

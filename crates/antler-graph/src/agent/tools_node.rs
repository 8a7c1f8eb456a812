//! The `tools` step: runs the last reply's tool calls concurrently, and appends their results in call order.

use std::collections::HashSet;

use antler_protocol::text::head;
use antler_protocol::{
    InvalidToolCall, Message, Reply, Role, SharedMessage, Span, SpanKind, SpanOutcome, State, ToolCall, ToolStatus,
    Update,
};
use futures::stream::{FuturesUnordered, StreamExt};
use serde_json::Value;
use tracing::Instrument;

use super::tool_set::{CallProgress, CallResult};
use super::{Agent, PendingWrites, TOOLS, route};
use crate::{Context, Event, GraphError, Next, NextTool, Recovery, Step, ToolError, ToolOutput, ToolsDecision};

const MAX_DESCRIPTION_CHARS: usize = 120;

impl Agent {
    pub(super) async fn tools_node(&self, state: &State, context: &Context) -> Result<Step, GraphError> {
        let mut pending = PendingWrites::new(state);
        for middleware in &self.middleware {
            match middleware
                .before_tools(
                    &UnansweredCalls::in_state(pending.state()).calls,
                    pending.state(),
                    context,
                )
                .await?
            {
                ToolsDecision::Open(update) => pending.write_for_hook(middleware.name(), "before_tools", update),
                ToolsDecision::Ask(interrupt) => {
                    // The earlier hooks' writes are discarded, because every hook runs again when the run resumes.
                    return Ok(PendingWrites::new(state).into_step(Next::Interrupt(interrupt)));
                }
            }
        }
        let state = pending.state().clone();
        let unanswered = UnansweredCalls::in_state(&state);
        let results = self.run_calls(&unanswered.calls, &state, context).await?;

        let next = if results.iter().any(Option::is_none) {
            Next::Cancelled
        } else if results.iter().flatten().any(|result| result.ends_turn) {
            Next::End
        } else {
            route(TOOLS, &state)
        };
        let malformed_results = unanswered.malformed.iter().enumerate().map(|(index, call)| {
            let reason = format!(
                "the call was not run, because its arguments are unusable: {}",
                call.error
            );
            // Malformed calls are numbered after the valid ones, so that every call has its own task id.
            let call_context = context.for_subtask(unanswered.calls.len() + index);
            emit_result(&call.id, &call.name, ToolOutput::error(reason), &call_context)
        });
        for result in results.into_iter().flatten().chain(malformed_results) {
            pending.write(TOOLS, result.update);
        }
        Ok(pending.into_step(next))
    }

    /// Runs the calls concurrently. Returns each call's result, or `None` for a call that was cancelled before it
    /// finished.
    async fn run_calls(
        &self,
        calls: &[&ToolCall],
        state: &State,
        context: &Context,
    ) -> Result<Vec<Option<CallResult>>, GraphError> {
        let mut results = vec![None; calls.len()];
        let mut running = FuturesUnordered::new();
        for (index, call) in calls.iter().enumerate() {
            let context = context.for_call(index, call);
            match context.read_journal()? {
                Some(CallProgress::Finished(result)) => results[index] = Some(result),
                _ => running.push(async move { (index, self.run_call(call, state, &context).await) }),
            }
        }
        while let Some((index, result)) = context.unless_cancelled(running.next()).await.flatten() {
            results[index] = Some(result?);
        }
        Ok(results)
    }

    async fn run_call(&self, call: &ToolCall, state: &State, context: &Context) -> Result<CallResult, GraphError> {
        context.emit(Event::ToolStarted {
            call,
            is_known: self.tools.find(&call.name).is_some(),
        });
        let chain = NextTool {
            wrappers: &self.middleware,
            tools: &self.tools,
        };
        let tracing_span = tracing_span_for_call(call);
        let span = context.start_span(span_for_call(call));
        let context = &context.with_parent_span(&span);
        let output = chain.run(call, state, context).instrument(tracing_span.clone()).await;
        if output.as_ref().is_ok_and(|output| output.status == ToolStatus::Success) {
            span.end(SpanOutcome::Success);
        } else {
            span.end(SpanOutcome::Error);
            tracing_span.record("error.type", "ToolError");
        }
        let output = output.map_err(|error| match error {
            ToolError::Fatal(error) => error,
            unhandled => GraphError::new("ToolError", format!("{}: {unhandled}", call.name)),
        })?;
        let result = emit_result(&call.id, &call.name, output, context);
        // Unless the tool is safe to run again, its result is journaled, so that a retry of this step can reuse it.
        if self
            .tools
            .find(&call.name)
            .is_some_and(|tool| tool.recovery() != Recovery::Repeat)
        {
            context.write_journal(&CallProgress::Finished(result.clone()));
        }
        Ok(result)
    }
}

fn span_for_call(call: &ToolCall) -> Span {
    // The span is described by the `description` argument if that is a string, or else by the first string argument.
    let mut arguments = call.args.get("description").into_iter().chain(call.args.values());
    let description = arguments.find_map(Value::as_str);
    Span {
        tool_call_id: Some(call.id.clone()),
        description: description.map(|text| head(text, MAX_DESCRIPTION_CHARS).to_owned()),
        ..Span::new(SpanKind::Tool, &call.name)
    }
}

/// The tracing span of a tool call, following OpenTelemetry's conventions for generative AI.
fn tracing_span_for_call(call: &ToolCall) -> tracing::Span {
    tracing::trace_span!(
        target: "gen_ai",
        "execute_tool",
        otel.name = format!("execute_tool {}", call.name),
        gen_ai.operation.name = "execute_tool",
        gen_ai.tool.name = call.name,
        gen_ai.tool.call.id = call.id,
        "gen_ai.tool.type" = "function",
        "error.type" = tracing::field::Empty,
    )
}

/// Builds the tool message for `output`, and emits it as a `ToolFinished` event.
fn emit_result(call_id: &str, name: &str, mut output: ToolOutput, context: &Context) -> CallResult {
    let artifact = output.take_artifact();
    let mut message = Message::tool(call_id, name, output.status, output.content);
    if let Role::Tool(result) = &mut message.role {
        result.artifact = artifact;
    }
    let message = SharedMessage::from(message);
    context.emit(Event::ToolFinished(&message));
    CallResult {
        update: Update::message(message).and(output.update),
        ends_turn: output.ends_turn,
    }
}

/// The calls of the last reply that have no result yet. A client may already have supplied the results of other calls.
#[derive(Default)]
struct UnansweredCalls<'a> {
    calls: Vec<&'a ToolCall>,
    malformed: Vec<&'a InvalidToolCall>,
}

impl<'a> UnansweredCalls<'a> {
    fn in_state(state: &'a State) -> Self {
        let mut answered = HashSet::new();
        for message in state.messages().iter().rev() {
            answered.extend(message.as_tool_result().map(|result| &result.tool_call_id));
            if let Some(Reply {
                tool_calls,
                invalid_tool_calls,
                ..
            }) = message.as_reply()
            {
                return Self {
                    calls: tool_calls.iter().filter(|call| !answered.contains(&call.id)).collect(),
                    malformed: invalid_tool_calls
                        .iter()
                        .filter(|call| !answered.contains(&call.id))
                        .collect(),
                };
            }
        }
        Self::default()
    }
}

//! Interrupts the run before it calls a tool that needs approval, until the user approves, edits or rejects each call.
//!
//! The tool names are stored in the state for the rest of the turn, because a client that resumes the run does not send
//! the `approval_tools` option again. A subagent cannot be interrupted, so its calls to those tools are refused.

mod review;

use std::collections::{BTreeSet, HashMap};

use antler_graph::{Channel, Context, GraphError, Middleware, NextTool, Resume, ToolError, ToolOutput, ToolsDecision};
use antler_protocol::{Content, SpanOutcome, State, Timestamp, ToolCall, Update};
use async_trait::async_trait;
use parking_lot::Mutex;
use review::{Action, Decision};
use serde_json::json;

use crate::task_outcome::TaskOutcome;
use crate::tool_names::TASK;
use crate::transcript::last_reply;

const APPROVAL_TOOLS: Channel<BTreeSet<String>> = Channel::replacing("_approval_tools");
const EDITED: &str = "[The user edited this call before it ran. It is shown as it was run; do not redo the original.]";
const CANNOT_ASK: &str = "not run: this tool needs the user's approval, which a subagent cannot ask for. \
    Do not work around that. Put the exact call in your report, so that the agent that sent you can ask.";

pub(crate) struct Approval {
    names: BTreeSet<String>,
    can_interrupt: bool,
    /// The user's decisions for the current step, by call id. After a crash they are read from the resume value again.
    decisions: Mutex<HashMap<String, Decision>>,
}

impl Approval {
    /// Interrupts the run to ask the user about calls to these tools.
    pub(crate) fn asking(names: BTreeSet<String>) -> Self {
        Self {
            names,
            can_interrupt: true,
            decisions: Mutex::default(),
        }
    }

    /// Refuses calls to these tools, for an agent that cannot ask.
    pub(crate) fn refusing(names: BTreeSet<String>) -> Self {
        Self {
            can_interrupt: false,
            ..Self::asking(names)
        }
    }

    fn effective_names(&self, state: &State) -> BTreeSet<String> {
        APPROVAL_TOOLS
            .get(state)
            .into_iter()
            .flatten()
            .chain(self.names.iter().cloned())
            .collect()
    }
}

/// The initial state of a subagent, which makes the lead agent's approval rules apply to it too.
pub(crate) fn inherited_approvals(lead: &State) -> Update {
    APPROVAL_TOOLS
        .get(lead)
        .map(|names| APPROVAL_TOOLS.write(&names))
        .unwrap_or_default()
}

#[async_trait]
impl Middleware for Approval {
    fn name(&self) -> &'static str {
        "ApprovalMiddleware"
    }

    async fn before_agent(&self, state: &State, _: &Context) -> Result<Update, GraphError> {
        Ok(if self.can_interrupt {
            store_names(&self.names, state)
        } else {
            Update::default()
        })
    }

    async fn before_tools(
        &self,
        calls: &[&ToolCall],
        state: &State,
        context: &Context,
    ) -> Result<ToolsDecision, GraphError> {
        self.decisions.lock().clear();
        let mut names = self.effective_names(state);
        if let Some(resume) = context.resume() {
            // A tool that the user was already asked about still needs a decision, even if it is no longer in `names`.
            names.extend(review::tool_names(&resume.question));
        }
        let needing_approval: Vec<_> = calls
            .iter()
            .copied()
            .filter(|call| needs_approval(&names, call))
            .collect();
        if needing_approval.is_empty() || !self.can_interrupt {
            return Ok(ToolsDecision::proceed(store_names(&names, state)));
        }
        let mut value = review::interrupt_value(&needing_approval);
        let Some(Resume {
            question: interrupt,
            answer: Some(answer),
        }) = context.resume()
        else {
            return Ok(ToolsDecision::interrupt(value));
        };
        let decisions = match review::decisions(&needing_approval, interrupt, answer) {
            Ok(decisions) => needing_approval
                .iter()
                .map(|call| call.id.clone())
                .zip(decisions)
                .collect(),
            Err(reason) => {
                value["error"] = format!("The last answer was not used: {reason}").into();
                return Ok(ToolsDecision::interrupt(value));
            }
        };
        let update = store_names(&names, state).and(apply_edits(&decisions, state));
        *self.decisions.lock() = decisions;
        Ok(ToolsDecision::proceed(update))
    }

    async fn wrap_tool_call(
        &self,
        call: &ToolCall,
        state: &State,
        context: &Context,
        next: NextTool<'_>,
    ) -> Result<ToolOutput, ToolError> {
        if !self.can_interrupt && needs_approval(&self.effective_names(state), call) {
            return Ok(ToolOutput::error(CANNOT_ASK));
        }
        let decision = self.decisions.lock().get(&call.id).cloned();
        match decision {
            None | Some(Decision::Approve) => next.run(call, state, context).await,
            Some(Decision::Edit { .. }) => next.run(call, state, context).await.map(mark_as_edited),
            Some(Decision::Reject { message }) => Ok(rejection(call, message.as_deref().unwrap_or_default(), context)),
        }
    }
}

fn needs_approval(names: &BTreeSet<String>, call: &ToolCall) -> bool {
    names.iter().any(|name| match name.strip_suffix('*') {
        Some(prefix) => call.name.starts_with(prefix),
        None => *name == call.name,
    })
}

/// Stores the tool names in the state. Nothing is written if there are no names and none were stored before.
fn store_names(names: &BTreeSet<String>, state: &State) -> Update {
    if names.is_empty() && APPROVAL_TOOLS.raw(state).is_none() {
        Update::default()
    } else {
        APPROVAL_TOOLS.write(names)
    }
}

/// Applies the user's edits to the stored reply, so that the transcript shows the calls that actually ran.
fn apply_edits(decisions: &HashMap<String, Decision>, state: &State) -> Update {
    let Some(mut message) = last_reply(state.messages()).cloned() else {
        return Update::default();
    };
    let mut is_edited = false;
    for call in message
        .as_reply_mut()
        .into_iter()
        .flat_map(|reply| &mut reply.tool_calls)
    {
        if let Some(Decision::Edit {
            edited_action: Action { name, args },
        }) = decisions.get(&call.id)
        {
            call.name.clone_from(name);
            call.args.clone_from(args);
            is_edited = true;
        }
    }
    if is_edited {
        Update::message(message)
    } else {
        Update::default()
    }
}

/// The note goes at the end, because frontends parse the start of a result.
fn mark_as_edited(mut output: ToolOutput) -> ToolOutput {
    match &mut output.content {
        Content::Text(text) => text.extend(["\n\n", EDITED]),
        Content::Blocks(blocks) => blocks.push(json!({"type": "text", "text": EDITED})),
    }
    output
}

fn rejection(call: &ToolCall, message: &str, context: &Context) -> ToolOutput {
    context.update_span(|span| span.end(Timestamp::now(), SpanOutcome::Rejected));
    let reason = match message.trim() {
        "" => "the user rejected this call, so it was not run. Do not try it again unless they ask.".to_owned(),
        message => format!("the user rejected this call, so it was not run. They said: {message}"),
    };
    match call.name.as_str() {
        TASK => TaskOutcome::Failed(reason).report(call, context),
        _ => ToolOutput::error(reason),
    }
}

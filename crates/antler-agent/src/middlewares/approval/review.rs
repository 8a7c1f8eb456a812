//! The interrupt's value and the resume value, in the formats of LangChain's human-in-the-loop middleware.

use antler_protocol::{JsonObject, ToolCall};
use serde::Deserialize;
use serde_json::{Value, json};

const ACTIONS: &str = "action_requests";

#[derive(Clone, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Decision {
    Approve,
    Edit { edited_action: Action },
    Reject { message: Option<String> },
}

#[derive(Clone, Deserialize)]
pub(super) struct Action {
    pub(super) name: String,
    pub(super) args: JsonObject,
}

pub(super) fn interrupt_value(calls: &[&ToolCall]) -> Value {
    let request = |call: &&ToolCall| {
        let description = format!("The agent needs your approval to run `{}`.", call.name);
        json!({"name": call.name, "args": call.args, "description": description})
    };
    let config =
        |call: &&ToolCall| json!({"action_name": call.name, "allowed_decisions": ["approve", "edit", "reject"]});
    json!({
        ACTIONS: calls.iter().map(request).collect::<Value>(),
        "review_configs": calls.iter().map(config).collect::<Value>(),
    })
}

/// The names of the tools in an interrupt's value.
pub(super) fn tool_names(interrupt: &Value) -> impl Iterator<Item = String> {
    let actions = interrupt[ACTIONS].as_array().into_iter().flatten();
    actions.filter_map(|action| Some(action["name"].as_str()?.to_owned()))
}

/// Parses the resume value `answer` into one decision for each of `calls`, or returns why it is invalid. `interrupt` is
/// the value of the interrupt that is being resumed.
pub(super) fn decisions(calls: &[&ToolCall], interrupt: &Value, answer: &Value) -> Result<Vec<Decision>, String> {
    #[derive(Deserialize)]
    #[serde(expecting = "an object with `decisions`")]
    struct Answer {
        decisions: Vec<Decision>,
    }

    if interrupt_value(calls)[ACTIONS] != interrupt[ACTIONS] {
        return Err("the calls have changed since the question was asked".to_owned());
    }
    let Answer { decisions } = serde_path_to_error::deserialize(answer).map_err(|error| error.to_string())?;
    if decisions.len() != calls.len() {
        return Err(format!(
            "decisions: expected {}, one for each action, but got {}",
            calls.len(),
            decisions.len()
        ));
    }
    Ok(decisions)
}

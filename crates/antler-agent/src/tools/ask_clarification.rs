//! `ask_clarification`: a question for the user, whose answer is the next run's input.

use std::sync::{Arc, LazyLock};

use antler_graph::{Context, Recovery, Tool, ToolError, ToolOutput, parse_args, tool_spec};
use antler_model::ToolSpec;
use antler_protocol::{State, ToolCall};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::human_input::{Field, Question};
use super::lenient;
use crate::tool_names::ASK_CLARIFICATION;

const DESCRIPTION: &str = "Ask the user one question and end your turn. Other calls in the same reply do not run.";

pub(crate) struct AskClarification;

#[derive(Deserialize, JsonSchema)]
struct Args {
    question: String,
    /// missing_info, ambiguous_requirement, approach_choice, risk_confirmation or suggestion.
    clarification_type: Option<String>,
    /// Why you ask.
    context: Option<String>,
    /// Answers to choose from.
    #[serde(default, deserialize_with = "lenient::list")]
    #[schemars(with = "Vec<String>")]
    options: Vec<Value>,
    /// A form, if you need several values at once.
    #[serde(default, deserialize_with = "lenient::list")]
    fields: Vec<Field>,
}

#[async_trait]
impl Tool for AskClarification {
    fn spec(&self) -> &Arc<ToolSpec> {
        static SPEC: LazyLock<Arc<ToolSpec>> = LazyLock::new(|| tool_spec::<Args>(ASK_CLARIFICATION, DESCRIPTION));
        &SPEC
    }

    fn recovery(&self) -> Recovery {
        Recovery::Repeat
    }

    async fn call(&self, call: &ToolCall, _: &State, _: &Context) -> Result<ToolOutput, ToolError> {
        let args: Args = parse_args(call)?;
        if args.question.trim().is_empty() {
            return Err(ToolError::BadArguments("question: it is blank".to_owned()));
        }
        let question = Question {
            call_id: &call.id,
            text: args.question.trim(),
            context: args.context.as_deref(),
            kind: args.clarification_type.as_deref(),
            options: &Vec::from_iter(args.options.iter().map(label)),
            fields: &args.fields,
        };
        Ok(ToolOutput::text(args.render()).with_artifact(question.to_artifact()))
    }
}

impl Args {
    fn render(&self) -> String {
        let icon = match self.clarification_type.as_deref() {
            Some("ambiguous_requirement") => "🤔",
            Some("approach_choice") => "🔀",
            Some("risk_confirmation") => "⚠️",
            Some("suggestion") => "💡",
            _ => "❓",
        };
        let labels = self.options.iter().map(label).filter(|label| !label.trim().is_empty());
        let options: Vec<_> = labels
            .zip(1..)
            .map(|(label, number)| format!("  {number}. {label}"))
            .collect();
        let fields = self.fields.iter().map(|field| match field.options.as_slice() {
            [] => format!("- {}", field.label),
            options => format!("- {} ({})", field.label, options.join(", ")),
        });
        let paragraphs = [
            self.context.as_deref().unwrap_or_default().trim(),
            self.question.trim(),
            &options.join("\n"),
            &Vec::from_iter(fields).join("\n"),
        ];
        let paragraphs: Vec<_> = paragraphs
            .into_iter()
            .filter(|paragraph| !paragraph.is_empty())
            .collect();
        format!("{icon} {}", paragraphs.join("\n\n"))
    }
}

/// An option as text. Some models send objects such as `{"label": …, "description": …}`.
fn label(option: &Value) -> String {
    match option {
        Value::String(text) => text.clone(),
        Value::Object(fields) => fields.values().map(label).collect::<Vec<_>>().join(": "),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn options_of_any_json_shape_render_as_a_numbered_list() {
        for (args, expected) in [
            (json!({"question": "Q?"}), "❓ Q?"),
            (
                json!({"question": "Q?", "context": "C", "clarification_type": "suggestion"}),
                "💡 C\n\nQ?",
            ),
            (
                json!({"question": "Q?", "options": "[\"oak\", 2]"}),
                "❓ Q?\n\n  1. oak\n  2. 2",
            ),
            (
                json!({"question": "Q?", "options": [{"label": "oak", "why": "hard"}]}),
                "❓ Q?\n\n  1. oak: hard",
            ),
        ] {
            assert_eq!(from_value::<Args>(args).unwrap().render(), expected);
        }
    }
}

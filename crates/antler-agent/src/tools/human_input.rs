//! A structured question, which a client renders as buttons or a form. The format is DeerFlow's `human_input` artifact.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use super::lenient;

pub(super) struct Question<'a> {
    pub(super) call_id: &'a str,
    pub(super) text: &'a str,
    pub(super) context: Option<&'a str>,
    pub(super) kind: Option<&'a str>,
    pub(super) options: &'a [String],
    pub(super) fields: &'a [Field],
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Field {
    pub(super) label: String,
    #[serde(default)]
    r#type: FieldType,
    #[serde(default)]
    required: bool,
    #[serde(default, deserialize_with = "lenient::list")]
    pub(super) options: Vec<String>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum FieldType {
    #[default]
    Text,
    Textarea,
    Number,
    Select,
    MultiSelect,
    Checkbox,
    Date,
}

impl Question<'_> {
    pub(super) fn to_artifact(&self) -> Value {
        let mut request = json!({
            "version": 1,
            "kind": "human_input_request",
            "source": "ask_clarification",
            // The call's id cannot identify the request, because some providers give every call the same id.
            "request_id": Uuid::new_v4(),
            "tool_call_id": self.call_id,
            "clarification_type": self.kind,
            "question": self.text,
            "context": self.context,
            "input_mode": "free_text",
        });
        let options = choices(self.options);
        if !self.fields.is_empty() {
            request["version"] = 2.into();
            request["input_mode"] = "form".into();
            request["fields"] = self.fields.iter().zip(1..).map(|(field, n)| field.to_json(n)).collect();
        } else if !options.is_empty() {
            request["input_mode"] = "choice_with_other".into();
            request["options"] = options.into();
        }
        json!({"human_input": request})
    }
}

impl Field {
    fn to_json(&self, number: usize) -> Value {
        let options = choices(&self.options);
        let r#type = match self.r#type {
            FieldType::Select | FieldType::MultiSelect if options.is_empty() => FieldType::Text,
            other => other,
        };
        let name = format!("field_{number}");
        json!({"name": name, "label": self.label, "type": r#type, "required": self.required, "options": options})
    }
}

/// Builds the options without blank or duplicate labels, because clients reject those.
fn choices(labels: &[String]) -> Vec<Value> {
    let mut seen = HashSet::new();
    let distinct = labels
        .iter()
        .map(|label| label.trim())
        .filter(|label| !label.is_empty() && seen.insert(*label));
    distinct
        .zip(1..)
        .map(|(label, number)| json!({"id": format!("option-{number}"), "label": label, "value": label}))
        .collect()
}

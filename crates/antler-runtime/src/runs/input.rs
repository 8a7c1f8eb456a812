//! What a run's `input` and `command` ask of its graph.

use antler_graph::{END, GraphSchema, Next};
use antler_protocol::{Command, JsonObject, RunKwargs, Update};
use serde_json::Value;

use crate::{Result, RuntimeError};

pub(crate) enum RunInput {
    /// Apply this, and start from the top. A step that was pending is abandoned.
    Begin(Update),
    /// Go on where the thread stands.
    Continue { update: Update, goto: Option<Next> },
}

impl RunInput {
    pub(crate) fn read(kwargs: &RunKwargs, graph_schema: &GraphSchema) -> Result<Self> {
        let parse = |field, values| {
            graph_schema.state.parse(values).map_err(|error| RuntimeError::Invalid(format!("{field}.{error}")))
        };
        let input = kwargs.input.clone().map(|input| parse("input", input)).transpose()?;
        let command = kwargs.command.as_ref();
        let (update, goto, resume) =
            command.map_or_else(Default::default, |it| (it.update.as_ref(), it.goto.as_ref(), it.resume.as_ref()));
        match input {
            Some(input) if update.or(goto).or(resume).is_none() => Ok(Self::Begin(input)),
            // Chat clients send an empty input beside a command.
            input => {
                let updates = update.map(as_objects).transpose()?.into_iter().flatten();
                let updates = updates.map(|values| parse("command.update", values));
                Ok(Self::Continue {
                    update: input.map(Ok).into_iter().chain(updates).collect::<Result<_>>()?,
                    goto: goto.map(|goto| destination(goto, graph_schema)).transpose()?.flatten(),
                })
            }
        }
    }
}

fn as_objects(update: &Value) -> Result<Vec<JsonObject>> {
    let pair = |pair: &Value| match pair.as_array()?.as_slice() {
        [Value::String(key), value] => Some(JsonObject::from_iter([(key.clone(), value.clone())])),
        _ => None,
    };
    let objects = match update {
        Value::Object(values) => Some(vec![values.clone()]),
        Value::Array(pairs) => pairs.iter().map(pair).collect(),
        _ => None,
    };
    objects.ok_or_else(|| RuntimeError::invalid("command.update", "must be an object, or a list of [key, value] pairs"))
}

fn destination(goto: &Value, graph_schema: &GraphSchema) -> Result<Option<Next>> {
    let refuse = |reason: &str| Err(RuntimeError::invalid("command.goto", reason));
    match goto {
        Value::String(node) if node == END => Ok(Some(Next::End)),
        Value::String(node) if graph_schema.has_node(node) => Ok(Some(Next::Node(node.clone()))),
        Value::String(node) => refuse(&format!("the graph has no node `{node}`")),
        Value::Object(_) if goto["node"].is_string() => destination(&goto["node"], graph_schema),
        Value::Array(nodes) if nodes.len() <= 1 => {
            nodes.first().map_or(Ok(None), |only| destination(only, graph_schema))
        }
        _ => refuse("must name one node"),
    }
}

/// An answer comes bare, or as `{interrupt id: answer}`.
pub(super) fn resume_value_for(interrupt_id: &str, command: &Command) -> Option<Value> {
    let resume = command.resume.as_ref()?;
    addressed(resume).map_or(Some(resume), |(id, answer)| (id == interrupt_id).then_some(answer)).cloned()
}

fn addressed(resume: &Value) -> Option<(&String, &Value)> {
    let is_interrupt_id = |key: &str| key.len() == 32 && key.bytes().all(|byte| byte.is_ascii_hexdigit());
    let only_entry = resume.as_object().filter(|by_id| by_id.len() == 1).and_then(|by_id| by_id.iter().next());
    only_entry.filter(|(key, _)| is_interrupt_id(key))
}

//! Parses a run's `input` and `command` into a [`RunInput`], which either starts a turn or continues one.

use antler_graph::{END, GraphSchema, Next};
use antler_protocol::{Command, JsonObject, RunKwargs, RunRequest, Update};
use serde_json::Value;

use crate::{Result, RuntimeError};

pub(crate) enum RunInput {
    /// Applies the update and starts at the graph's entry point. A step that was pending is abandoned.
    Begin(Update),
    /// Applies `update` and continues with the thread's pending step, or with `goto` if that is given.
    Continue { update: Update, goto: Option<Next> },
}

impl RunInput {
    pub(crate) fn parse(kwargs: &RunKwargs, graph_schema: &GraphSchema) -> Result<Self> {
        let parse = |field, values| {
            graph_schema
                .state
                .parse(values)
                .map_err(|error| RuntimeError::Invalid(format!("{field}.{error}")))
        };
        if kwargs
            .input
            .as_ref()
            .is_some_and(|input| input.contains_key(RunRequest::ROOT_INPUT))
        {
            return Err(RuntimeError::invalid("input", "expected an object"));
        }
        let input = kwargs.input.clone().map(|input| parse("input", input)).transpose()?;
        let command = kwargs.command.as_ref();
        let update = command.and_then(|command| command.update.as_ref());
        let goto = command.and_then(|command| command.goto.as_ref());
        let resume = command.and_then(|command| command.resume.as_ref());
        let has_command = update.is_some() || goto.is_some() || resume.is_some();
        match input {
            Some(input) if !has_command => Ok(Self::Begin(input)),
            // Chat clients send an empty `input` together with a `command`, so an input starts a new turn only if there
            // is no command.
            input => {
                let command_values = match update {
                    Some(update) => as_objects(update)?,
                    None => Vec::new(),
                };
                let command_updates = command_values.into_iter().map(|values| parse("command.update", values));
                let update: Update = input
                    .map(Ok)
                    .into_iter()
                    .chain(command_updates)
                    .collect::<Result<_>>()?;
                let goto = match goto {
                    Some(goto) => parse_goto(goto, graph_schema)?,
                    None => None,
                };
                Ok(Self::Continue { update, goto })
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

fn parse_goto(goto: &Value, graph_schema: &GraphSchema) -> Result<Option<Next>> {
    let refuse = |reason: &str| Err(RuntimeError::invalid("command.goto", reason));
    match goto {
        Value::String(node) if node == END => Ok(Some(Next::End)),
        Value::String(node) if graph_schema.has_node(node) => Ok(Some(Next::Node(node.clone()))),
        Value::String(node) => refuse(&format!("the graph has no node `{node}`")),
        Value::Object(_) if goto["node"].is_string() => parse_goto(&goto["node"], graph_schema),
        Value::Array(nodes) if nodes.len() <= 1 => {
            nodes.first().map_or(Ok(None), |only| parse_goto(only, graph_schema))
        }
        _ => refuse("must name one node"),
    }
}

/// Returns the command's resume value for an interrupt. `resume` is either the value itself, or `{interrupt id:
/// value}`.
pub(super) fn resume_value_for(interrupt_id: &str, command: &Command) -> Option<Value> {
    let resume = command.resume.as_ref()?;
    match split_interrupt_id(resume) {
        Some((id, value)) if id == interrupt_id => Some(value.clone()),
        Some(_) => None,
        None => Some(resume.clone()),
    }
}

/// Returns the interrupt id and the value, if `resume` has the form `{interrupt id: value}`.
fn split_interrupt_id(resume: &Value) -> Option<(&String, &Value)> {
    let is_interrupt_id = |key: &str| key.len() == 32 && key.bytes().all(|byte| byte.is_ascii_hexdigit());
    let by_id = resume.as_object()?;
    if by_id.len() != 1 {
        return None;
    }
    by_id.iter().find(|(key, _)| is_interrupt_id(key))
}

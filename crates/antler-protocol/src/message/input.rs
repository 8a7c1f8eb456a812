//! Parses a client's messages, in every format that LangChain accepts.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{InvalidToolCall, Message, Reply, Role, ToolCall, ToolResult};
use crate::{JsonObject, MessageEdit};

#[derive(Debug, thiserror::Error)]
#[error("messages[{index}]: {reason}")]
pub struct InvalidMessage {
    index: usize,
    reason: String,
}

impl MessageEdit {
    /// Reads the `messages` of an input or a state update: one message, or a list of them.
    pub fn parse_all(messages: Value) -> Result<Vec<Self>, InvalidMessage> {
        let messages = match messages {
            Value::Array(messages) => messages,
            Value::Null => Vec::new(),
            single => vec![single],
        };
        let parse_at_index = |(index, message)| parse(message).map_err(|reason| InvalidMessage { index, reason });
        messages.into_iter().enumerate().map(parse_at_index).collect()
    }
}

fn parse(message: Value) -> Result<MessageEdit, String> {
    let (role, mut fields) = role_and_fields(message)?;
    let id = fields.take::<String>("id")?.filter(|id| !id.is_empty());
    let mut content = fields.take("content")?;
    let role = match role.as_str() {
        "human" | "user" => Role::Human,
        "system" | "developer" => Role::System,
        "ai" | "assistant" | "AIMessageChunk" => {
            // In OpenAI's format, a reply that only calls tools has no content.
            content.get_or_insert_default();
            Role::Ai(reply(&mut fields)?)
        }
        "tool" => Role::Tool(ToolResult {
            tool_call_id: fields
                .take("tool_call_id")?
                .ok_or("a tool message needs a `tool_call_id`")?,
            status: fields.take("status")?.unwrap_or_default(),
            artifact: fields.take("artifact")?.unwrap_or_default(),
        }),
        "remove" => {
            let id = id.ok_or("a `remove` message needs an `id`")?;
            return Ok(if id == MessageEdit::REMOVE_ALL {
                MessageEdit::Clear
            } else {
                MessageEdit::Remove(id)
            });
        }
        other => return Err(format!("unknown role `{other}`; use user, assistant, system or tool")),
    };
    let mut message = Message {
        role,
        id: id.unwrap_or_else(Message::generate_id),
        content: content.ok_or("a message needs a `content`")?,
        name: fields.take("name")?,
        additional_kwargs: fields.take("additional_kwargs")?.unwrap_or_default(),
        response_metadata: fields.take("response_metadata")?.unwrap_or_default(),
    };
    message.additional_kwargs.extend(fields.0);
    Ok(MessageEdit::Put(message.into()))
}

fn role_and_fields(message: Value) -> Result<(String, Fields), String> {
    let with_content = |content| Fields(JsonObject::from_iter([("content".to_owned(), content)]));
    match message {
        Value::String(_) => Ok(("human".to_owned(), with_content(message))),
        Value::Array(pair) => match <[Value; 2]>::try_from(pair) {
            Ok([Value::String(role), content]) => Ok((role, with_content(content))),
            _ => Err("a list must be [role, content]".to_owned()),
        },
        Value::Object(dump) if dump.contains_key("lc") => parse_serialized(Fields(dump)),
        Value::Object(object) => {
            let mut fields = Fields(object);
            let role = fields.take("role")?;
            let kind = fields.take("type")?;
            Ok((role.or(kind).ok_or("a message needs a `role` or a `type`")?, fields))
        }
        other => Err(format!("`{other}` is not a message")),
    }
}

/// Parses LangChain's serialised form of a message: `{lc: 1, id: […, "HumanMessage"], kwargs}`.
fn parse_serialized(mut dump: Fields) -> Result<(String, Fields), String> {
    let class = dump
        .take::<Vec<String>>("id")?
        .and_then(|mut path| path.pop())
        .ok_or("`id` must name a class")?;
    let role = class
        .trim_end_matches("Chunk")
        .trim_end_matches("Message")
        .to_lowercase();
    let mut fields = dump.take::<JsonObject>("kwargs")?.unwrap_or_default();
    fields.shift_remove("type");
    Ok((role, Fields(fields)))
}

fn reply(fields: &mut Fields) -> Result<Reply, String> {
    let mut reply = Reply {
        usage_metadata: fields.take("usage_metadata")?,
        ..Reply::default()
    };
    for key in ["tool_calls", "invalid_tool_calls"] {
        for call in fields.take::<Vec<JsonObject>>(key)?.unwrap_or_default() {
            add_call(&mut reply, Fields(call)).map_err(|reason| format!("`{key}`: {reason}"))?;
        }
    }
    // A client that sends back a streamed reply includes these keys, which only serve to merge its chunks.
    fields
        .0
        .retain(|key, _| key != "tool_call_chunks" && key != "chunk_position");
    Ok(reply)
}

/// Adds a tool call in LangChain's format, `{id, name, args}`, or in OpenAI's, `{id, function: {name, arguments}}`.
fn add_call(reply: &mut Reply, mut call: Fields) -> Result<(), String> {
    let id = call.take("id")?.unwrap_or_else(Message::generate_id);
    let reported_error = call.take::<String>("error")?;
    let (name, args) = match call.take("function")?.map(Fields) {
        Some(mut function) => (function.take("name")?, function.take("arguments")?),
        None => (call.take("name")?, call.take("args")?),
    };
    let name = name.unwrap_or_default();
    match args.unwrap_or(Value::Object(JsonObject::new())) {
        Value::Object(args) => reply.tool_calls.push(ToolCall { id, name, args }),
        Value::String(args) => {
            let parsed = match reported_error {
                Some(error) => Err(error),
                None => serde_json::from_str(&args).map_err(|error| error.to_string()),
            };
            match parsed {
                Ok(args) => reply.tool_calls.push(ToolCall { id, name, args }),
                Err(error) => reply.invalid_tool_calls.push(InvalidToolCall { id, name, args, error }),
            }
        }
        _ => return Err("the arguments must be an object".to_owned()),
    }
    Ok(())
}

/// The keys of an object that have not been parsed yet.
struct Fields(JsonObject);

impl Fields {
    fn take<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>, String> {
        let value = self.0.shift_remove(key).unwrap_or_default();
        serde_json::from_value(value).map_err(|error| format!("`{key}`: {error}"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::json;

    fn read(input: Value) -> Value {
        match &MessageEdit::parse_all(json!([input])).unwrap()[..] {
            [MessageEdit::Put(message)] => json::to_value(message),
            other => panic!("not one message: {other:?}"),
        }
    }

    #[test]
    fn every_format_is_parsed() {
        let openai_call = json!({"id": "c", "function": {"name": "ls", "arguments": "{\"path\": \"/\"}"}});
        for (input, expected) in [
            (json!("hi"), json!({"type": "human", "content": "hi"})),
            (json!(["assistant", "hi"]), json!({"type": "ai", "content": "hi"})),
            (json!({"role": "developer", "content": "hi"}), json!({"type": "system"})),
            (
                json!({"type": "human", "content": [], "id": "m", "a": 1}),
                json!({"id": "m", "additional_kwargs": {"a": 1}}),
            ),
            (
                json!({"lc": 1, "id": ["AIMessage"], "kwargs": {"content": "hi"}}),
                json!({"type": "ai", "content": "hi"}),
            ),
            (
                json!({"role": "assistant", "content": null, "tool_calls": [openai_call]}),
                json!({"content": "", "tool_calls": [{"type": "tool_call", "id": "c", "name": "ls", "args": {"path": "/"}}]}),
            ),
        ] {
            let message = read(input);
            assert!(json::matches(&message, &expected), "{message} lacks {expected}");
            assert_eq!(read(message.clone()), message, "what we write reads back the same");
        }
    }

    #[test]
    fn an_error_names_the_message_and_the_cause() {
        for (input, cause) in [
            (json!({"role": "wizard", "content": "x"}), "wizard"),
            (json!({"role": "user", "content": 7}), "`content`"),
            (json!({"role": "tool", "content": "x"}), "tool_call_id"),
            (json!({"type": "remove"}), "`id`"),
            (json!(7), "not a message"),
        ] {
            let error = MessageEdit::parse_all(json!(["fine", input])).unwrap_err().to_string();
            assert!(error.starts_with("messages[1]") && error.contains(cause), "{error}");
        }
    }
}

//! A call that passes a conversation to the Python worker. To avoid resending messages, the call identifies each
//! message by a hash, and the worker requests the ones that it has not cached. `extensions.py` is the worker's side.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use antler_graph::{Context, GraphError};
use antler_host::{Call, Host, HostError, Incoming, Scope};
use antler_protocol::{ChannelEdit, JsonObject, MessageEdit, SharedMessage, State, Update};
use serde_json::{Value, json};

use crate::state::thread_state;

/// The worker, scope and options of the run that calls a Python tool or middleware.
pub(super) struct Caller {
    pub(super) host: Host,
    pub(super) scope: Scope,
    pub(super) options: JsonObject,
}

/// The messages of one call, by their keys.
#[derive(Default)]
pub(super) struct Messages(HashMap<String, SharedMessage>);

pub(super) struct Exchange<'a> {
    call: Call,
    pub(super) messages: Messages,
    context: Option<&'a Context>,
}

impl Messages {
    /// Registers `messages`, and returns the keys that identify them in the call.
    pub(super) fn add(&mut self, messages: &[SharedMessage]) -> Vec<String> {
        // The hasher has a random seed, so that a client cannot craft a collision with another client's message.
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        let add = |message: &SharedMessage| {
            let key = format!("{:x}", HASHER.hash_one(message.json()));
            self.0.insert(key.clone(), message.clone());
            key
        };
        messages.iter().map(add).collect()
    }

    /// Reads a message from the worker, which sends either the key of an unchanged message or a complete message.
    pub(super) fn read(&self, message: Value) -> Result<SharedMessage, HostError> {
        if let Some(known) = message.as_str().and_then(|key| self.0.get(key)) {
            return Ok(known.clone());
        }
        let parsed = MessageEdit::parse_all(vec![message].into());
        match parsed.map_err(|error| HostError::Protocol(error.to_string()))?.pop() {
            Some(MessageEdit::Put(message)) => Ok(message),
            _ => Err(HostError::Protocol("a message is missing".to_owned())),
        }
    }
}

impl Caller {
    /// Opens a call, after adding the run's ids, options and state to `params`, the call's JSON arguments.
    pub(super) async fn open<'a>(
        &self,
        method: &str,
        mut params: Value,
        mut messages: Messages,
        state: &State,
        context: &'a Context,
    ) -> Result<Exchange<'a>, HostError> {
        let public = |(name, edit): (String, ChannelEdit)| match edit {
            ChannelEdit::Replace(value) if !name.starts_with('_') => Some((name, value)),
            _ => None,
        };
        params["channels"] = Value::Object(state.to_update().channels.into_iter().filter_map(public).collect());
        params["messages"] = messages.add(state.messages()).into();
        params["options"] = self.options.clone().into();
        params["thread_id"] = json!(context.thread_id());
        params["run_id"] = json!(context.run_id());
        params["scope"] = json!(self.scope);
        Exchange::open(&self.host, method, &params, messages, Some(context)).await
    }
}

impl<'a> Exchange<'a> {
    pub(super) async fn open(
        host: &Host,
        method: &str,
        params: &Value,
        messages: Messages,
        context: Option<&'a Context>,
    ) -> Result<Self, HostError> {
        Ok(Self {
            call: host.open(method, params).await?,
            messages,
            context,
        })
    }

    /// Answers the worker's requests for messages, and passes on its custom events, until it sends any other message.
    pub(super) async fn next(&mut self) -> Result<Incoming, HostError> {
        loop {
            match (self.call.next().await?, self.context) {
                (Incoming::Call(call, request), _) if request.name == "messages" => {
                    let keys: Vec<String> = request.json()?;
                    call.reply(&Vec::from_iter(keys.iter().map(|key| self.messages.0.get(key))), &[]);
                }
                (Incoming::Message(event), Some(context)) if event.name == "custom" => context.report(&event.json()?),
                (other, _) => return Ok(other),
            }
        }
    }

    pub(super) async fn result<T: serde::de::DeserializeOwned>(mut self) -> Result<T, HostError> {
        loop {
            if let Incoming::End(result) = self.next().await? {
                return result.json();
            }
        }
    }
}

/// Reads a state update. The agent's own channels go through their reducers, and any other is replaced.
pub(super) fn parse_update(values: JsonObject) -> Result<Update, GraphError> {
    let parsed = thread_state().parse(values.clone());
    let mut update = parsed.map_err(|error| GraphError::new("InvalidUpdateError", error))?;
    for (name, value) in values {
        if name.starts_with('_') {
            let reason = format!("`{name}` starts with `_`, which is reserved for Antler's own state");
            return Err(GraphError::new("InvalidUpdateError", reason));
        }
        if name != "messages" && !value.is_null() && update.channels.iter().all(|(known, _)| *known != name) {
            update.channels.push((name, ChannelEdit::Replace(value)));
        }
    }
    Ok(update)
}

pub(super) fn graph_error(error: HostError) -> GraphError {
    error.log_traceback();
    GraphError::Other(error.into())
}

//! The input and options of a turn.

use std::num::NonZeroU64;
use std::path::PathBuf;

use antler_gateway::UploadedFile;
use antler_protocol::{Command, Config, IfNotExists, JsonObject, OneOrMany, RunRequest, StreamMode, ThreadId};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::Error;
use crate::error::Result;

const MODES: [StreamMode; 4] = [
    StreamMode::MessagesTuple,
    StreamMode::Updates,
    StreamMode::Values,
    StreamMode::Custom,
];

/// A message for the agent, with the thread and options to run it with. A string converts into a request.
#[derive(Clone, Debug)]
#[must_use]
pub struct Request {
    input: Input,
    pub(super) thread: Option<String>,
    pub(super) files: Vec<PathBuf>,
    assistant: Option<String>,
    options: JsonObject,
    recursion_limit: Option<u64>,
}

#[derive(Clone, Debug)]
enum Input {
    Message(String),
    Resume(Value),
}

impl Request {
    /// Creates a request that sends `message` on a new thread.
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            input: Input::Message(message.into()),
            thread: None,
            files: Vec::new(),
            assistant: None,
            options: JsonObject::new(),
            recursion_limit: None,
        }
    }

    /// Resumes a thread from its [interrupt](crate::Event::Interrupt) with `answer`, such as
    /// `{"decisions": [{"type": "approve"}]}`. The turn keeps its original options.
    pub fn resume(thread: impl Into<String>, answer: Value) -> Self {
        Self {
            input: Input::Resume(answer),
            ..Self::new("").thread(thread)
        }
    }

    /// Sets the thread to continue. It is created if it does not exist.
    pub fn thread(self, thread: impl Into<String>) -> Self {
        Self {
            thread: Some(thread.into()),
            ..self
        }
    }

    /// Uploads a file to the thread, and tells the agent that it came with this message.
    pub fn attach(mut self, file: impl Into<PathBuf>) -> Self {
        self.files.push(file.into());
        self
    }

    /// Sets the assistant, by a graph's id or a saved assistant's UUID. The default is `lead_agent`, or the first graph
    /// if `lead_agent` is not served.
    pub fn assistant(self, assistant: impl Into<String>) -> Self {
        Self {
            assistant: Some(assistant.into()),
            ..self
        }
    }

    /// Sets one of the agent's options, such as `model_name` or `subagent_enabled`.
    pub fn option(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.options.insert(name.into(), value.into());
        self
    }

    /// Sets the maximum number of steps in the turn. Defaults to the configuration's `max_recursion_limit`.
    pub fn recursion_limit(self, steps: u64) -> Self {
        Self {
            recursion_limit: Some(steps),
            ..self
        }
    }

    pub(super) fn checked_recursion_limit(&self) -> Result<Option<NonZeroU64>> {
        let at_least_one =
            |steps| NonZeroU64::new(steps).ok_or_else(|| Error::invalid("recursion_limit: must be at least 1"));
        self.recursion_limit.map(at_least_one).transpose()
    }

    /// The name to store in the metadata of a new thread. Returns `None` when resuming, which never creates a thread,
    /// and when the thread is given by its UUID.
    pub(super) fn new_thread_name(&self) -> Option<&str> {
        if matches!(self.input, Input::Resume(_)) {
            return None;
        }
        self.thread.as_deref().filter(|name| name.parse::<ThreadId>().is_err())
    }

    pub(super) fn into_run(
        self,
        default_graph: &str,
        attached: &[UploadedFile],
        recursion_limit: Option<NonZeroU64>,
    ) -> RunRequest {
        let (input, command) = match self.input {
            Input::Message(text) => (Some(message_input(&text, attached)), None),
            Input::Resume(answer) => (
                None,
                Some(Command {
                    resume: Some(answer),
                    ..Command::default()
                }),
            ),
        };
        RunRequest {
            assistant_id: self.assistant.unwrap_or_else(|| default_graph.to_owned()),
            if_not_exists: if input.is_some() {
                IfNotExists::Create
            } else {
                IfNotExists::Reject
            },
            input,
            command,
            config: Config {
                recursion_limit,
                ..Config::default()
            },
            context: self.options,
            stream_mode: Some(OneOrMany::Many(MODES.into())),
            ..RunRequest::default()
        }
    }
}

impl<T: Into<String>> From<T> for Request {
    fn from(message: T) -> Self {
        Self::new(message)
    }
}

/// Builds the run's input in the form that DeerFlow's frontends send, so that they display the attached files.
fn message_input(text: &str, attached: &[UploadedFile]) -> JsonObject {
    let describe = |file: &UploadedFile| json!({"filename": file.filename, "size": file.size, "path": file.virtual_path, "status": "uploaded"});
    let mut message = json!({"type": "human", "content": text});
    if !attached.is_empty() {
        message["additional_kwargs"] = json!({"files": Value::from_iter(attached.iter().map(describe))});
    }
    JsonObject::from_iter([("messages".to_owned(), json!([message]))])
}

/// Parses a thread's UUID, or maps a thread's name to its UUIDv5 in the URL namespace.
pub(crate) fn parse_thread_id(name: &str) -> Result<ThreadId> {
    let is_valid_name = !name.is_empty()
        && name
            .chars()
            .all(|character| character.is_alphanumeric() || matches!(character, '-' | '_'));
    match name.parse() {
        Ok(id) => Ok(id),
        Err(_) if is_valid_name => Ok(ThreadId(Uuid::new_v5(&Uuid::NAMESPACE_URL, name.as_bytes()))),
        Err(_) => Err(Error::invalid(format!(
            "{name:?} cannot name a thread: use letters, digits, `-` and `_`"
        ))),
    }
}

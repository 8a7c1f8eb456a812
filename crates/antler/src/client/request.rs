//! What a turn is asked to do.

use std::num::NonZeroU64;
use std::path::PathBuf;

use antler_protocol::{Command, Config, IfNotExists, JsonObject, OneOrMany, RunRequest, StreamMode, ThreadId};
use antler_sandbox::Upload;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::Error;
use crate::error::Result;

const MODES: [StreamMode; 4] = [StreamMode::MessagesTuple, StreamMode::Updates, StreamMode::Values, StreamMode::Custom];

/// A message for the agent, with where and how to answer it. A string converts into one.
#[derive(Clone, Debug)]
#[must_use]
pub struct Request {
    content: Content,
    pub(super) thread: Option<String>,
    pub(super) files: Vec<PathBuf>,
    assistant: Option<String>,
    options: JsonObject,
    recursion_limit: Option<u64>,
}

#[derive(Clone, Debug)]
enum Content {
    Message(String),
    Answer(Value),
}

impl Request {
    /// A message, on a new thread.
    pub fn new(message: impl Into<String>) -> Self {
        let (thread, files, assistant, options, recursion_limit) = Default::default();
        Self { content: Content::Message(message.into()), thread, files, assistant, options, recursion_limit }
    }

    /// Answers the [interrupt](crate::Event::Interrupt) that a thread waits on, as with
    /// `{"decisions": [{"type": "approve"}]}`. The turn goes on with the options that it had.
    pub fn resume(thread: impl Into<String>, answer: Value) -> Self {
        Self { content: Content::Answer(answer), ..Self::new("").thread(thread) }
    }

    /// The thread to go on with. It is made if need be.
    pub fn thread(self, thread: impl Into<String>) -> Self {
        Self { thread: Some(thread.into()), ..self }
    }

    /// Uploads a file to the thread, and tells the agent that it came with this message.
    pub fn attach(mut self, file: impl Into<PathBuf>) -> Self {
        self.files.push(file.into());
        self
    }

    /// The graph's id or the saved assistant's UUID. By default `lead_agent`, or the first graph if that is not served.
    pub fn assistant(self, assistant: impl Into<String>) -> Self {
        Self { assistant: Some(assistant.into()), ..self }
    }

    /// Sets one of the agent's options, such as `model_name` or `subagent_enabled`.
    pub fn option(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.options.insert(name.into(), value.into());
        self
    }

    /// The most steps that the turn may take. By default the configuration's `max_recursion_limit`.
    pub fn recursion_limit(self, steps: u64) -> Self {
        Self { recursion_limit: Some(steps), ..self }
    }

    pub(super) fn checked_recursion_limit(&self) -> Result<Option<NonZeroU64>> {
        let at_least_one =
            |steps| NonZeroU64::new(steps).ok_or_else(|| Error::invalid("recursion_limit: 0 is too few"));
        self.recursion_limit.map(at_least_one).transpose()
    }

    /// An answer makes no thread, and a UUID is no name.
    pub(super) fn name_of_thread_to_make(&self) -> Option<&str> {
        let is_message = matches!(self.content, Content::Message(_));
        self.thread.as_deref().filter(|name| is_message && name.parse::<ThreadId>().is_err())
    }

    pub(super) fn into_run(
        self,
        default_graph: &str,
        attached: &[Upload],
        recursion_limit: Option<NonZeroU64>,
    ) -> RunRequest {
        let (input, command) = match self.content {
            Content::Message(text) => (Some(input(&text, attached)), None),
            Content::Answer(answer) => (None, Some(Command { resume: Some(answer), ..Command::default() })),
        };
        RunRequest {
            assistant_id: self.assistant.unwrap_or_else(|| default_graph.to_owned()),
            if_not_exists: if input.is_some() { IfNotExists::Create } else { IfNotExists::Reject },
            input,
            command,
            config: Config { recursion_limit, ..Config::default() },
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

/// The message as DeerFlow's frontends send it, so that they show its files too.
fn input(text: &str, attached: &[Upload]) -> JsonObject {
    let describe = |file: &Upload| {
        let (name, path) = (&file.filename, file.virtual_path());
        json!({"filename": name, "size": file.size, "path": path, "status": "uploaded"})
    };
    let mut message = json!({"type": "human", "content": text});
    if !attached.is_empty() {
        message["additional_kwargs"] = json!({"files": Value::from_iter(attached.iter().map(describe))});
    }
    JsonObject::from_iter([("messages".to_owned(), json!([message]))])
}

/// A UUID stands for itself, and a name for its UUIDv5 in the URL namespace.
pub(crate) fn thread_id_of(name: &str) -> Result<ThreadId> {
    let is_plain = !name.is_empty() && name.chars().all(|it| it.is_alphanumeric() || matches!(it, '-' | '_'));
    match name.parse() {
        Ok(id) => Ok(id),
        Err(_) if is_plain => Ok(ThreadId(Uuid::new_v5(&Uuid::NAMESPACE_URL, name.as_bytes()))),
        Err(_) => Err(Error::invalid(format!("{name:?} cannot name a thread: use letters, digits, `-` and `_`"))),
    }
}

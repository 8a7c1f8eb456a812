//! Tools: the functions that a model can call.

use std::sync::Arc;

use antler_model::ToolSpec;
use antler_protocol::{ChannelEdit, Content, State, ToolCall, ToolStatus, Update};
use async_trait::async_trait;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Context, GraphError};

/// The channel name under which [`ToolOutput::update`] temporarily holds an artifact. The artifact is moved to the tool
/// message before the update is applied. A new `artifact` field would break programs that build a `ToolOutput` with a
/// struct literal.
const ARTIFACT: &str = "_artifact";

#[async_trait]
pub trait Tool: Send + Sync {
    fn spec(&self) -> &Arc<ToolSpec>;

    fn recovery(&self) -> Recovery {
        Recovery::ReportUnknown
    }

    /// Waits until there is capacity for a call. The call holds the returned reservation until it ends. The call is
    /// journaled as started only after this wait. So if the server stops during the wait, the call runs normally after
    /// the restart.
    #[doc(hidden)]
    async fn reserve(&self, _call: &ToolCall, _context: &Context) -> Option<Reservation> {
        None
    }

    /// Runs one call. The future is dropped when the run is cancelled, and that must stop the work.
    async fn call(&self, call: &ToolCall, state: &State, context: &Context) -> Result<ToolOutput, ToolError>;
}

/// Capacity that a call holds, and that is released when this is dropped.
pub type Reservation = Box<dyn Send>;

/// How a tool call is recovered after a crash has interrupted it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recovery {
    /// The tool only reads, so the call runs again. Its start is not journaled, so it does not wait for a disk write.
    Repeat,
    /// The tool has side effects. A call starts only once its journal entry is on disk, and never runs twice. If a
    /// crash interrupts it, the model is told that the outcome is unknown.
    ReportUnknown,
    /// The tool is called again, and continues from its own saved progress, as a [`NestedGraph`](crate::NestedGraph)
    /// does.
    Resume,
}

#[derive(Clone, Debug, Default)]
pub struct ToolOutput {
    pub content: Content,
    pub status: ToolStatus,
    /// The state changes that the call makes in addition to its tool message.
    pub update: Update,
    /// Ends the turn after this batch of calls, without calling the model again.
    pub ends_turn: bool,
}

impl ToolOutput {
    pub fn text(content: impl Into<Content>) -> Self {
        Self {
            content: content.into(),
            ..Self::default()
        }
    }

    /// Creates a result with the status `error`, for a call that failed or was not run.
    pub fn error(reason: impl std::fmt::Display) -> Self {
        Self {
            status: ToolStatus::Error,
            ..Self::text(format!("Error: {reason}"))
        }
    }

    /// Another name for [`Self::error`].
    pub fn failure(reason: impl std::fmt::Display) -> Self {
        Self::error(reason)
    }

    #[must_use]
    pub fn writing(mut self, update: Update) -> Self {
        self.update = self.update.and(update);
        self
    }

    /// Sets the tool message's `artifact`: data for clients, which the model does not get.
    #[doc(hidden)]
    #[must_use]
    pub fn with_artifact(mut self, artifact: Value) -> Self {
        let entry = (ARTIFACT.to_owned(), ChannelEdit::Replace(artifact));
        self.update.channels.push(entry);
        self
    }

    pub(crate) fn take_artifact(&mut self) -> Value {
        match self.update.channels.extract_if(.., |(name, _)| name == ARTIFACT).last() {
            Some((_, ChannelEdit::Replace(artifact))) => artifact,
            _ => Value::Null,
        }
    }
}

/// An error that prevented a tool call from producing output. It fails the run, unless a middleware turns it into a
/// result for the model.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ToolError {
    #[error("there is no tool named `{name}`; the tools are {}", offered.join(", "))]
    Unknown { name: String, offered: Vec<String> },
    #[error("invalid arguments: {0}")]
    BadArguments(String),
    #[error("the tool failed: {0}")]
    Crashed(String),
    /// The run cannot continue, so the error is not returned to the model.
    #[error(transparent)]
    Fatal(#[from] GraphError),
}

/// Describes a tool whose arguments are `Args`. The doc comments of its fields become prompt text.
pub fn tool_spec<Args: JsonSchema>(name: &str, description: &str) -> Arc<ToolSpec> {
    let parameters = antler_protocol::json::to_raw(&json_schema::<Args>());
    Arc::new(ToolSpec {
        name: name.to_owned(),
        description: description.trim().to_owned(),
        parameters,
    })
}

/// Deserializes the arguments of `call`. The error names the invalid argument.
pub fn parse_args<Args: DeserializeOwned>(call: &ToolCall) -> Result<Args, ToolError> {
    serde_path_to_error::deserialize(&call.args).map_err(|error| ToolError::BadArguments(error.to_string()))
}

/// The JSON Schema of `T` with its subschemas inlined, because providers differ in their support for `$ref`.
pub(crate) fn json_schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    schema.remove("description");
    schema.to_value()
}

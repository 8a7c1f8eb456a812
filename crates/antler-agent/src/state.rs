//! `ThreadState`: the channels that a thread has in addition to its messages.

use std::collections::BTreeMap;

use antler_graph::{Channel, StateSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) const SANDBOX: Channel<SandboxState> = Channel::replacing("sandbox");
pub(crate) const THREAD_DATA: Channel<ThreadFolders> = Channel::replacing("thread_data");
pub(crate) const TITLE: Channel<String> = Channel::replacing("title");
pub(crate) const ARTIFACTS: Channel<Vec<String>> = Channel::appending("artifacts");
pub(crate) const TODOS: Channel<Vec<Todo>> = Channel::replacing("todos");
pub(crate) const UPLOADED_FILES: Channel<Vec<UploadedFile>> = Channel::replacing("uploaded_files");
pub(crate) const VIEWED_IMAGES: Channel<BTreeMap<String, ViewedImage>> = Channel::merging("viewed_images");

/// For each viewed image's path, the id of the reply that last asked for it.
pub(crate) const IMAGE_VIEWS: Channel<BTreeMap<String, String>> = Channel::merging("_image_views");
/// For each background command's id, whether it was running when it was last reported to the model.
pub(crate) const BACKGROUND_COMMANDS: Channel<BTreeMap<String, bool>> = Channel::merging("_background_commands");

/// The channels that clients may read and write.
pub fn thread_state() -> StateSchema {
    StateSchema::default()
        .with(&SANDBOX)
        .with(&THREAD_DATA)
        .with_thread_wide(&TITLE)
        .with(&ARTIFACTS)
        .with(&TODOS)
        .with(&UPLOADED_FILES)
        .with(&VIEWED_IMAGES)
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct SandboxState {
    pub(crate) sandbox_id: Option<String>,
}

/// Only clients read this. Tools find a thread's folders by its id, whatever is written here.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct ThreadFolders {
    pub(crate) workspace_path: Option<String>,
    pub(crate) uploads_path: Option<String>,
    pub(crate) outputs_path: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Todo {
    pub(crate) content: String,
    pub(crate) status: TodoStatus,
}

impl Todo {
    /// The to-dos as a Markdown list, for the model.
    pub(crate) fn list(todos: &[Self]) -> String {
        let line = |todo: &Self| format!("- [{}] {}", todo.status.as_str(), todo.content);
        todos.iter().map(line).collect::<Vec<_>>().join("\n")
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum TodoStatus {
    Pending,
    InProgress,
    Completed,
}

impl TodoStatus {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::InProgress => "in_progress",
            Self::Completed => "completed",
        }
    }
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct UploadedFile {
    pub(crate) filename: String,
    pub(crate) size: u64,
    pub(crate) path: String,
    pub(crate) extension: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct ViewedImage {
    pub(crate) base64: String,
    pub(crate) mime_type: String,
}

//! Tells the model which files are attached to a message, and which were uploaded earlier.

use std::cmp::Reverse;
use std::collections::HashSet;

use antler_graph::{Context, GraphError, Middleware, ModelResponse, NextModel};
use antler_model::ChatRequest;
use antler_protocol::{Message, State, Update};
use antler_sandbox::{Sandbox, UPLOADS, Upload};
use async_trait::async_trait;

use super::notes::{MessageCache, Notes, prefixed};
use crate::prompts::{self, fill};
use crate::state::{UPLOADED_FILES, UploadedFile};
use crate::transcript::unanswered;
use crate::workspace::thread_files;

const FILE_LISTS: Notes = Notes::named("_upload_blocks");
const MAX_NEW_LISTED: usize = 50;
/// Earlier uploads get a lower limit, since they are listed again with every message.
const MAX_EARLIER_LISTED: usize = 10;

pub(crate) struct Uploads {
    sandbox: Sandbox,
    messages_with_lists: MessageCache,
}

impl Uploads {
    pub(crate) fn new(sandbox: Sandbox) -> Self {
        Self {
            sandbox,
            messages_with_lists: MessageCache::default(),
        }
    }

    async fn list_for(&self, message: &Message, context: &Context) -> Update {
        // A command can damage the uploads folder. The agent must still be able to answer, and to repair the folder.
        let uploads = thread_files(&self.sandbox, context)
            .uploads()
            .await
            .unwrap_or_else(|error| {
                tracing::warn!(thread = %context.thread_id(), "the uploads are not listed: {error}");
                Vec::new()
            });
        if uploads.is_empty() {
            return Update::default();
        }
        // The files that are attached to this message move to `new`, and the others remain in `earlier`.
        let mut earlier = uploads;
        let mut new = Vec::new();
        for name in attached_names(message) {
            if let Some(index) = earlier.iter().position(|file| file.filename == name) {
                new.push(earlier.remove(index));
            }
        }
        let files = UPLOADED_FILES.write(&new.iter().map(describe).collect());
        files.and(FILE_LISTS.write(message, file_list(&new, earlier)))
    }
}

#[async_trait]
impl Middleware for Uploads {
    fn name(&self) -> &'static str {
        "UploadsMiddleware"
    }

    async fn before_agent(&self, state: &State, context: &Context) -> Result<Update, GraphError> {
        let Some(message) = state.messages().last().filter(|last| last.is_human()) else {
            return Ok(Update::default());
        };
        Ok(self.list_for(message, context).await)
    }

    /// Lists the files of steering messages. Those are sent while the run is in progress, so `before_agent` misses
    /// them.
    async fn before_model(&self, state: &State, context: &Context) -> Result<Update, GraphError> {
        let mut update = Update::default();
        for message in unanswered(state.messages()) {
            if !message.starts_turn() && attached_names(message).next().is_some() {
                update = update.and(self.list_for(message, context).await);
            }
        }
        Ok(update)
    }

    async fn wrap_model_call(
        &self,
        mut request: ChatRequest,
        state: &State,
        context: &Context,
        next: NextModel<'_>,
    ) -> Result<ModelResponse, GraphError> {
        if FILE_LISTS.is_empty(state) {
            return next.run(request, state, context).await;
        }
        for message in request.messages.iter_mut().filter(|message| message.is_human()) {
            if let Some(file_list) = FILE_LISTS.get(message, state) {
                *message = self
                    .messages_with_lists
                    .get_or_make(&message.id, || prefixed(message, file_list));
            }
        }
        next.run(request, state, context).await
    }
}

fn attached_names(message: &Message) -> impl Iterator<Item = &str> {
    let files = message
        .additional_kwargs
        .get("files")
        .and_then(|files| files.as_array());
    files.into_iter().flatten().filter_map(|file| file["filename"].as_str())
}

fn describe(file: &Upload) -> UploadedFile {
    let extension = file.extension().to_owned();
    UploadedFile {
        filename: file.filename.clone(),
        size: file.size,
        path: file.virtual_path(),
        extension,
    }
}

fn file_list(new: &[Upload], mut earlier: Vec<Upload>) -> String {
    // A Markdown copy is listed with its document, not as a separate file.
    let copies: HashSet<_> = new
        .iter()
        .chain(&earlier)
        .filter_map(|file| file.markdown_copy.clone())
        .collect();
    earlier.retain(|file| !copies.contains(&file.filename));
    // Only the most recent of the earlier files are listed, sorted by name.
    earlier.sort_by_key(|file| Reverse(file.modified));
    let listed = earlier.len().min(MAX_EARLIER_LISTED);
    earlier[..listed].sort_by(|a, b| a.filename.cmp(&b.filename));
    let new = if new.is_empty() {
        "(empty)".to_owned()
    } else {
        format_entries(new, MAX_NEW_LISTED)
    };
    let heading = if earlier.is_empty() {
        ""
    } else {
        "\n\nUploaded earlier:\n\n"
    };
    let earlier = format!("{heading}{}", format_entries(&earlier, MAX_EARLIER_LISTED));
    fill(prompts::UPLOADS, &[("new", &new), ("earlier", &earlier)])
}

fn format_entries(files: &[Upload], limit: usize) -> String {
    let entry = |file: &Upload| {
        let copy = file
            .markdown_path()
            .map(|path| format!("\n  Its text, as Markdown: {path}"))
            .unwrap_or_default();
        format!(
            "- {} ({})\n  Path: {}{copy}",
            file.filename,
            size(file.size),
            file.virtual_path()
        )
    };
    let more = (files.len() > limit).then(|| format!("And {} more, in {UPLOADS}.", files.len() - limit));
    files
        .iter()
        .take(limit)
        .map(entry)
        .chain(more)
        .collect::<Vec<_>>()
        .join("\n")
}

fn size(bytes: u64) -> String {
    match bytes as f64 / 1024.0 {
        kilobytes @ ..1024.0 => format!("{kilobytes:.1} KB"),
        kilobytes => format!("{:.1} MB", kilobytes / 1024.0),
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, UNIX_EPOCH};

    use serde_json::json;

    use super::*;

    #[test]
    fn sizes_turn_to_megabytes_at_1024_kilobytes() {
        assert_eq!(
            [0, 1536, 1023 << 10, 1 << 20].map(size),
            ["0.0 KB", "1.5 KB", "1023.0 KB", "1.0 MB"]
        );
    }

    #[test]
    fn only_the_most_recent_earlier_files_are_listed() {
        let file = |n| Upload {
            filename: format!("{n}.txt"),
            size: 1,
            modified: UNIX_EPOCH + Duration::from_secs(n),
            markdown_copy: None,
        };
        let file_list = file_list(&[], (0..500).map(file).collect());
        assert_eq!(file_list.matches("Path:").count(), MAX_EARLIER_LISTED);
        assert!(
            file_list.contains("499.txt") && file_list.contains("490 more"),
            "{file_list}"
        );
    }

    #[test]
    fn images_in_the_message_are_kept() {
        let image = json!({"type": "image_url", "image_url": {"url": "data:"}});
        let message = prefixed(&Message::human(vec![image.clone()]), "block");
        assert_eq!(
            message.content,
            vec![json!({"type": "text", "text": "block\n\n"}), image].into()
        );
    }
}

//! Exports a thread as Markdown, or as a zip archive with its state and files. A single folder can also be exported as
//! an archive.

mod archive;
mod markdown;

use antler_protocol::json;
use antler_sandbox::USER_DATA;
use futures::Stream;

use crate::error::{GatewayError, Result};
use crate::{Chat, ThreadFolder};

impl Chat<'_> {
    pub async fn export_markdown(&self) -> Result<String> {
        Ok(markdown::render(&self.thread().await?.values.unwrap_or_default()))
    }

    /// Streams a zip archive of the thread. The archive is written only as fast as it is read.
    pub async fn export_archive(&self) -> Result<impl Stream<Item = Result<Vec<u8>>> + use<>> {
        let thread = self.thread().await?;
        let files = self.gateway.thread_folder(&self.thread_id.to_string())?.files;
        let documents = [
            ("thread.json", json::to_text(&thread)),
            ("conversation.md", markdown::render(&thread.values.unwrap_or_default())),
        ];
        let paths = files.all_paths(USER_DATA).await?;
        let name_of = |path: &str| format!("files{}", path.strip_prefix(USER_DATA).unwrap_or(path));
        Ok(archive::stream(documents.into(), files, paths, name_of))
    }
}

impl ThreadFolder<'_> {
    /// Streams a zip archive that unpacks to a copy of `folder`.
    pub async fn archive(&self, folder: &str) -> Result<impl Stream<Item = Result<Vec<u8>>> + use<>> {
        let folder = folder.trim_end_matches('/');
        let name = folder.rsplit('/').next().unwrap_or(folder);
        // Every entry's path starts with `name`, so with `.` or `..` the files would not unpack into a new folder.
        if matches!(name, "." | "..") {
            return Err(GatewayError::Invalid("path: it must end in the folder's name".into()));
        }
        let parent_length = folder.len() - name.len();
        let paths = self.files.all_paths(folder).await?;
        let name_of = move |path: &str| path[parent_length..].to_owned();
        Ok(archive::stream(Vec::new(), self.files.clone(), paths, name_of))
    }
}

//! Exports a thread: as Markdown to read, or as a zip archive with everything that the thread holds.

mod archive;
mod markdown;

use antler_protocol::json;
use futures::Stream;

use crate::Chat;
use crate::error::Result;

impl Chat<'_> {
    pub async fn export_markdown(&self) -> Result<String> {
        Ok(markdown::render(&self.thread().await?.values.unwrap_or_default()))
    }

    /// The bytes of a zip archive, which is written only as fast as it is read.
    pub async fn export_archive(&self) -> Result<impl Stream<Item = Result<Vec<u8>>> + use<>> {
        let thread = self.thread().await?;
        let files = self.gateway.thread_folder(&self.thread_id.to_string())?.files;
        let documents = [
            ("thread.json", json::to_text(&thread)),
            ("conversation.md", markdown::render(&thread.values.unwrap_or_default())),
        ];
        let paths = files.all_paths().await?;
        Ok(archive::stream(documents.into(), files, paths))
    }
}

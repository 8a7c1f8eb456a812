//! Browsing a thread's files: folder listings, the text of a document, and the pages of a PDF.

use std::num::NonZeroUsize;
use std::sync::Arc;

use antler_protocol::Timestamp;
use serde::Serialize;
use utoipa::ToSchema;

use crate::ThreadFolder;
use crate::error::Result;

#[derive(Debug, Serialize, ToSchema)]
pub struct FolderContent {
    pub entries: Vec<FolderEntry>,
    /// Whether the folder has more entries than these.
    pub is_truncated: bool,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct FolderEntry {
    pub name: String,
    pub is_folder: bool,
    pub size: u64,
    /// Null if the file's modification time is outside the supported range of dates.
    pub modified_at: Option<Timestamp>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct PdfPage {
    pub page_count: usize,
    pub svg: String,
}

impl ThreadFolder<'_> {
    pub async fn folder_content(&self, path: &str) -> Result<FolderContent> {
        let listing = self.files.folder_entries(path).await?;
        let entries = listing.entries.into_iter().map(|entry| FolderEntry {
            name: entry.name,
            is_folder: entry.is_folder,
            size: entry.size,
            modified_at: jiff::Timestamp::try_from(entry.modified).ok().map(Timestamp::from),
        });
        Ok(FolderContent {
            entries: entries.collect(),
            is_truncated: listing.is_truncated,
        })
    }

    /// Converts a PDF or an Office file to the same Markdown that the agent reads.
    pub async fn document_text(&self, path: &str) -> Result<Arc<str>> {
        let config = &self.gateway.config;
        let documents = self.gateway.services.documents(config);
        Ok(documents
            .text(&self.files, path, config.uploads.conversion_timeout)
            .await?)
    }

    pub async fn pdf_page(&self, path: &str, number: NonZeroUsize) -> Result<PdfPage> {
        let config = &self.gateway.config;
        let documents = self.gateway.services.documents(config);
        let page = documents
            .pdf_page(&self.files, path, number, config.uploads.conversion_timeout)
            .await?;
        Ok(PdfPage {
            page_count: page.page_count,
            svg: page.svg,
        })
    }
}

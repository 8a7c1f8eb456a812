//! The text of PDF and Office files, for the tools that read and search them, and the pages of a PDF as images.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use antler_convert::{ConversionError, PdfPage};
use antler_sandbox::{FileError, Workspace};
use lru::LruCache;
use parking_lot::Mutex;

use crate::file_cache::FileVersion;
use crate::user_converter::UserConverter;

/// The model reads a long document in many calls, so its text is cached, up to this many bytes for all documents.
const MAX_CACHED_BYTES: usize = 32 << 20;
const MAX_CACHED_DOCUMENTS: usize = 256;

pub struct Documents {
    converter: UserConverter,
    cache: Arc<DocumentCache>,
}

pub(crate) struct DocumentCache(Mutex<LruCache<FileVersion, Arc<str>>>);

impl DocumentCache {
    pub(crate) fn new() -> Self {
        Self(Mutex::new(LruCache::unbounded()))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum DocumentError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("{path} cannot be read: {source}")]
    Io { path: String, source: std::io::Error },
    #[error("{path} cannot be converted to text: {source}")]
    Conversion { path: String, source: ConversionError },
    #[error("{path} cannot be drawn: {source}")]
    Rendering { path: String, source: ConversionError },
}

impl Documents {
    pub(crate) fn new(converter: UserConverter, cache: Arc<DocumentCache>) -> Self {
        Self { converter, cache }
    }

    /// Renders one page of the PDF at `path` as an image.
    pub async fn pdf_page(
        &self,
        files: &Workspace,
        path: &str,
        number: NonZeroUsize,
        timeout: Duration,
    ) -> Result<PdfPage, DocumentError> {
        let file = tokio::fs::File::from_std(files.open(path).await?.file);
        let rendered = self.converter.pdf_page(file, number, timeout).await;
        rendered.map_err(|source| DocumentError::Rendering {
            path: path.to_owned(),
            source,
        })
    }

    /// Returns the document at `path` as Markdown, from the cache if the file is unchanged.
    pub async fn text(&self, files: &Workspace, path: &str, timeout: Duration) -> Result<Arc<str>, DocumentError> {
        let file = tokio::fs::File::from_std(files.open(path).await?.file);
        let metadata = file.metadata().await.map_err(|source| DocumentError::Io {
            path: path.to_owned(),
            source,
        })?;
        let version = FileVersion::new(&metadata);
        if let Some(text) = self.cache.0.lock().get(&version) {
            return Ok(text.clone());
        }
        let converted = self.converter.document(file, timeout).await;
        let text: Arc<str> = converted
            .map_err(|source| DocumentError::Conversion {
                path: path.to_owned(),
                source,
            })?
            .into();

        let mut cache = self.cache.0.lock();
        cache.put(version, text.clone());
        while cache.len() > MAX_CACHED_DOCUMENTS
            || cache.iter().map(|(_, text)| text.len()).sum::<usize>() > MAX_CACHED_BYTES
        {
            cache.pop_lru();
        }
        Ok(text)
    }
}

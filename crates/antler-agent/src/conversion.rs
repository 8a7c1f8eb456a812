//! Markdown copies of uploaded documents, for an agent that reads only text.

use std::collections::HashMap;
use std::error::Error;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use antler_config::AppConfig;
use antler_convert::is_document;
use antler_sandbox::{Upload, Workspace};
use futures::future::join_all;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::Services;

type ConversionLock = Arc<tokio::sync::Mutex<()>>;

/// Lets each user convert one document at a time, so that one user cannot occupy all of the converter's processes.
#[derive(Default)]
pub(crate) struct ConversionLocks(Mutex<HashMap<PathBuf, ConversionLock>>);

impl ConversionLocks {
    /// The lock of the user whose configuration this is. Without authentication there is only one user, and no lock.
    fn for_user(&self, config: &AppConfig) -> Option<ConversionLock> {
        config.auth.as_ref()?;
        let mut locks = self.0.lock();
        locks.retain(|_, lock| Arc::strong_count(lock) > 1);
        Some(locks.entry(config.paths.personal.clone()).or_default().clone())
    }
}

impl Services {
    /// Gives each document among the stored `uploads` its `markdown_copy`. If a conversion fails, that upload stays
    /// without one.
    pub async fn convert_uploads(&self, config: &AppConfig, files: &Workspace, uploads: &mut [Upload]) {
        let wanted = |upload: &&mut Upload| config.uploads.auto_convert_documents && is_document(&upload.filename);
        let convert = |upload| self.convert_upload(config, files, upload);
        join_all(uploads.iter_mut().filter(wanted).map(convert)).await;
    }

    async fn convert_upload(&self, config: &AppConfig, files: &Workspace, upload: &mut Upload) {
        let queued_at = Instant::now();
        let _guard = match self.conversion_locks().for_user(config) {
            Some(lock) => Some(lock.lock_owned().await),
            None => None,
        };
        // Time in the queue counts toward the timeout. That also bounds the wait above, since the lock is first in, first out.
        let timeout = config.uploads.conversion_timeout.saturating_sub(queued_at.elapsed());
        match self.markdown_copy(files, upload, timeout).await {
            Ok(name) => upload.markdown_copy = Some(name),
            Err(error) => tracing::warn!("{:?} is stored without a Markdown copy: {error}", upload.filename),
        }
    }

    async fn markdown_copy(
        &self,
        files: &Workspace,
        document: &Upload,
        timeout: Duration,
    ) -> Result<String, Box<dyn Error + Send + Sync>> {
        let content = tokio::fs::File::from_std(files.open(&document.virtual_path()).await?.file);
        let markdown = self.converter().document(content, timeout).await?;
        Ok(files.store_markdown_copy(document, &markdown).await?)
    }
}

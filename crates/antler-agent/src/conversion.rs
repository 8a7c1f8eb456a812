//! Markdown copies of uploaded documents, for an agent that reads only text.

use std::error::Error;
use std::time::Duration;

use antler_config::UploadsConfig;
use antler_convert::is_document;
use antler_sandbox::{ThreadFiles, Upload};
use futures::future::join_all;

use crate::Services;

impl Services {
    /// Gives each document among the stored `uploads` its `markdown_copy`. If a conversion fails, that upload stays
    /// without one.
    pub async fn convert_uploads(&self, config: &UploadsConfig, files: &ThreadFiles, uploads: &mut [Upload]) {
        let wanted = |upload: &&mut Upload| config.auto_convert_documents && is_document(&upload.filename);
        let convert = |upload| self.convert_upload(files, upload, config.conversion_timeout);
        join_all(uploads.iter_mut().filter(wanted).map(convert)).await;
    }

    async fn convert_upload(&self, files: &ThreadFiles, upload: &mut Upload, timeout: Duration) {
        match self.markdown_copy(files, upload, timeout).await {
            Ok(name) => upload.markdown_copy = Some(name),
            Err(error) => tracing::warn!("{:?} is stored without a Markdown copy: {error}", upload.filename),
        }
    }

    async fn markdown_copy(
        &self,
        files: &ThreadFiles,
        document: &Upload,
        timeout: Duration,
    ) -> Result<String, Box<dyn Error + Send + Sync>> {
        let content = tokio::fs::File::from_std(files.open(&document.virtual_path()).await?.file);
        let markdown = self.converter().document(content, timeout).await?;
        Ok(files.store_markdown_copy(document, &markdown).await?)
    }
}

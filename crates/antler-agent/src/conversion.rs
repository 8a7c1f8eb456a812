//! Markdown copies of uploaded documents, for an agent that reads only text.

use std::error::Error;

use antler_config::AppConfig;
use antler_convert::is_document;
use antler_sandbox::{Upload, Workspace};
use futures::future::join_all;

use crate::Services;

impl Services {
    /// Converts each document among the stored `uploads`, and sets its `markdown_copy`. A failed conversion is logged,
    /// and leaves that field unset.
    pub async fn convert_uploads(&self, config: &AppConfig, files: &Workspace, uploads: &mut [Upload]) {
        if !config.uploads.auto_convert_documents {
            return;
        }
        let documents = uploads.iter_mut().filter(|upload| is_document(&upload.filename));
        let convert = |upload| self.convert_upload(config, files, upload);
        join_all(documents.map(convert)).await;
    }

    async fn convert_upload(&self, config: &AppConfig, files: &Workspace, upload: &mut Upload) {
        match self.write_markdown_copy(config, files, upload).await {
            Ok(name) => upload.markdown_copy = Some(name),
            Err(error) => tracing::warn!("{:?} is stored without a Markdown copy: {error}", upload.filename),
        }
    }

    async fn write_markdown_copy(
        &self,
        config: &AppConfig,
        files: &Workspace,
        document: &Upload,
    ) -> Result<String, Box<dyn Error + Send + Sync>> {
        let content = tokio::fs::File::from_std(files.open(&document.virtual_path()).await?.file);
        let markdown = self
            .converter(config)
            .document(content, config.uploads.conversion_timeout)
            .await?;
        Ok(files.store_markdown_copy(document, &markdown).await?)
    }
}

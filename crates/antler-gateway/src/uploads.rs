//! Storing, listing and deleting the files that a user uploads to a thread.

use std::time::UNIX_EPOCH;

use antler_sandbox::{StagedUpload, Upload, UploadName};
use serde::Serialize;
use utoipa::ToSchema;

use crate::ThreadFolder;
use crate::error::Result;
use crate::upload_limits::UploadCounter;

#[derive(Serialize, ToSchema)]
pub struct UploadedFile {
    pub filename: String,
    pub size: u64,
    /// The same as `virtual_path`.
    pub path: String,
    /// The path at which the agent sees the file.
    pub virtual_path: String,
    pub artifact_url: String,
    /// Includes the dot. Empty if the name has no extension.
    pub extension: String,
    /// In seconds since the Unix epoch.
    pub modified: f64,
    #[serde(flatten)]
    pub markdown: Option<MarkdownCopy>,
}

/// The Markdown file that Antler generates from an uploaded document, and stores in the same folder.
#[derive(Serialize, ToSchema)]
pub struct MarkdownCopy {
    pub markdown_file: String,
    pub markdown_path: String,
    pub markdown_virtual_path: String,
    pub markdown_artifact_url: String,
}

#[derive(Serialize, ToSchema)]
pub struct UploadList {
    pub files: Vec<UploadedFile>,
    pub count: usize,
}

#[derive(Serialize, ToSchema)]
pub struct StoredUploads {
    /// Always true. DeerFlow's clients check it.
    success: bool,
    pub files: Vec<UploadedFile>,
    pub message: String,
}

#[derive(Serialize, ToSchema)]
pub struct DeletedUpload {
    /// Always true. DeerFlow's clients check it.
    success: bool,
    pub message: String,
}

impl ThreadFolder<'_> {
    pub fn begin_upload(&self) -> UploadBatch<'_> {
        UploadBatch {
            folder: self,
            counter: UploadCounter::new(&self.gateway.config.uploads),
            staged: Vec::new(),
        }
    }

    pub async fn uploads(&self) -> Result<UploadList> {
        let files: Vec<_> = self
            .files
            .uploads()
            .await?
            .into_iter()
            .map(|upload| self.describe(upload))
            .collect();
        Ok(UploadList {
            count: files.len(),
            files,
        })
    }

    /// Deletes an upload and its Markdown copy.
    pub async fn delete_upload(&self, filename: &str) -> Result<DeletedUpload> {
        self.files.delete_upload(filename).await?;
        Ok(DeletedUpload {
            success: true,
            message: format!("Deleted {filename}"),
        })
    }

    fn describe(&self, upload: Upload) -> UploadedFile {
        let virtual_path = upload.virtual_path();
        UploadedFile {
            size: upload.size,
            path: virtual_path.clone(),
            artifact_url: self.artifact_url(&virtual_path),
            virtual_path,
            extension: upload.extension().to_owned(),
            modified: upload
                .modified
                .duration_since(UNIX_EPOCH)
                .unwrap_or_default()
                .as_secs_f64(),
            markdown: upload
                .markdown_path()
                .zip(upload.markdown_copy)
                .map(|(path, name)| MarkdownCopy {
                    markdown_file: name,
                    markdown_artifact_url: self.artifact_url(&path),
                    markdown_virtual_path: path.clone(),
                    markdown_path: path,
                }),
            filename: upload.filename,
        }
    }
}

/// The files of one upload. No file is visible before [`commit`](Self::commit), so if one file is rejected, dropping
/// the batch leaves the thread unchanged.
pub struct UploadBatch<'a> {
    folder: &'a ThreadFolder<'a>,
    counter: UploadCounter<'a>,
    staged: Vec<StagedUpload>,
}

impl<'a> UploadBatch<'a> {
    /// Starts the next file, named after the last component of `path`. Returns `None` if that is not a usable name.
    pub async fn add_file(&mut self, path: &str) -> Result<Option<FileWriter<'_, 'a>>> {
        self.counter.add_file()?;
        let Some(name) = UploadName::new(path) else {
            return Ok(None);
        };
        let upload = self.staged.push_mut(self.folder.files.stage_upload(name).await?);
        Ok(Some(FileWriter {
            path: path.to_owned(),
            upload,
            counter: &mut self.counter,
        }))
    }

    /// Whether [`add_file`](Self::add_file) was never called.
    pub fn is_empty(&self) -> bool {
        self.counter.file_count() == 0
    }

    /// Stores the files, and gives each document a Markdown copy.
    pub async fn commit(self) -> Result<StoredUploads> {
        let Self { folder, staged, .. } = self;
        let mut stored = Vec::new();
        for upload in staged {
            stored.push(upload.commit().await?);
        }
        folder
            .gateway
            .services
            .convert_uploads(&folder.gateway.config, &folder.files, &mut stored)
            .await;
        Ok(StoredUploads {
            success: true,
            message: format!("Stored {} file(s)", stored.len()),
            files: stored.into_iter().map(|upload| folder.describe(upload)).collect(),
        })
    }
}

/// Receives the content of one file of an [`UploadBatch`].
pub struct FileWriter<'batch, 'a> {
    path: String,
    upload: &'batch mut StagedUpload,
    counter: &'batch mut UploadCounter<'a>,
}

impl FileWriter<'_, '_> {
    pub async fn write(&mut self, chunk: &[u8]) -> Result<()> {
        self.counter.add_bytes(&self.path, chunk.len())?;
        Ok(self.upload.write(chunk).await?)
    }
}

//! A thread's files: uploads, and whatever the agent wrote.

use std::path::Path;

use antler_config::AppConfig;
use antler_protocol::ThreadId;
use antler_sandbox::{StagedUpload, ThreadFiles, Upload, UploadName};
use antler_server::{UploadAllowance, views};
use serde_json::Value;
use tokio::fs::{self, File};
use tokio::io::AsyncReadExt;

use super::parse_thread_id;
use crate::error::Result;
use crate::{Client, Error};

const CHUNK_BYTES: usize = 256 << 10;

/// A command can make a file of any size, and all of it would be in memory.
const MAX_ARTIFACT_BYTES: u64 = 1 << 30;

impl Client {
    /// Copies files into a thread's uploads, and gives each document a Markdown copy. If one is refused, none is stored.
    pub async fn upload_files(&self, thread: &str, paths: &[impl AsRef<Path> + Sync]) -> Result<Value> {
        let (thread_id, config) = (parse_thread_id(thread)?, self.config().await?);
        Ok(views::uploads_stored(&thread_id.to_string(), self.store_uploads(&config, thread_id, paths).await?))
    }

    /// A thread's uploads, as `files` and `count`.
    pub async fn list_uploads(&self, thread: &str) -> Result<Value> {
        let thread_id = parse_thread_id(thread)?;
        Ok(views::uploads(&thread_id.to_string(), self.files(thread_id)?.uploads().await.map_err(Error::from_file)?))
    }

    /// Removes an upload, and its Markdown copy.
    pub async fn delete_upload(&self, thread: &str, filename: &str) -> Result<Value> {
        self.files(parse_thread_id(thread)?)?.delete_upload(filename).await.map_err(Error::from_file)?;
        Ok(views::upload_deleted(filename))
    }

    /// The bytes and the media type of a thread's file of up to 1 GiB, such as `/mnt/user-data/outputs/report.md`.
    pub async fn get_artifact(&self, thread: &str, path: &str) -> Result<(Vec<u8>, String)> {
        let path = format!("/{}", path.trim_start_matches('/'));
        let bytes = self.files(parse_thread_id(thread)?)?.read_bytes(&path, MAX_ARTIFACT_BYTES).await;
        Ok((bytes.map_err(Error::from_file)?, mime_guess::from_path(path).first_or_octet_stream().to_string()))
    }

    pub(super) async fn store_uploads(
        &self,
        config: &AppConfig,
        thread_id: ThreadId,
        paths: &[impl AsRef<Path> + Sync],
    ) -> Result<Vec<Upload>> {
        let (files, limits) = (self.files(thread_id)?, &config.uploads);
        let (mut staged, mut allowance) = (Vec::new(), UploadAllowance::new(limits));
        for path in paths {
            staged.push(stage(&files, path.as_ref(), &mut allowance).await?);
        }
        let mut stored = Vec::new();
        for upload in staged {
            stored.push(upload.commit().await.map_err(Error::from_file)?);
        }
        self.assembly.services.convert_uploads(limits, &files, &mut stored).await;
        Ok(stored)
    }

    fn files(&self, thread_id: ThreadId) -> Result<ThreadFiles> {
        let files = self.assembly.services.sandbox().thread(&thread_id.to_string());
        Ok(files.map_err(Error::invalid)?.own_folders_only())
    }
}

/// Opens a regular file. A pipe might be waited on for ever.
pub(super) async fn open(path: &Path) -> Result<File> {
    if !fs::metadata(path).await.map_err(|error| Error::from_io(path, &error))?.is_file() {
        return Err(Error::invalid(format!("{} is not a regular file", path.display())));
    }
    File::open(path).await.map_err(|error| Error::from_io(path, &error))
}

async fn stage(files: &ThreadFiles, path: &Path, allowance: &mut UploadAllowance<'_>) -> Result<StagedUpload> {
    allowance.begin_file().map_err(Error::invalid)?;
    let mut file = open(path).await?;
    let name = UploadName::new(&path.to_string_lossy());
    let name = name.ok_or_else(|| Error::invalid(format!("{} has no usable name", path.display())))?;
    let mut upload = files.stage_upload(name).await.map_err(Error::from_file)?;
    let mut chunk = vec![0; CHUNK_BYTES];
    while let length @ 1.. = file.read(&mut chunk).await.map_err(|error| Error::from_io(path, &error))? {
        allowance.take(path, length).map_err(Error::invalid)?;
        upload.write(&chunk[..length]).await.map_err(Error::from_file)?;
    }
    Ok(upload)
}

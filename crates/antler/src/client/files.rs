//! A thread's files: uploads, and whatever the agent wrote.

use std::path::Path;

use antler_gateway::{Gateway, StoredUploads, ThreadFolder, UploadBatch};
use antler_protocol::{ThreadId, json};
use serde_json::Value;
use tokio::fs::{self, File};
use tokio::io::AsyncReadExt;

use super::{parse_thread_id, to_json};
use crate::error::Result;
use crate::{Client, Error};

const CHUNK_BYTES: usize = 256 << 10;

/// `get_artifact` reads the whole file into memory, and a command can create a file of any size.
const MAX_ARTIFACT_BYTES: u64 = 1 << 30;

impl Client {
    /// Copies files into a thread's uploads, and gives each document a Markdown copy. If any file is rejected, none is
    /// stored.
    pub async fn upload_files(&self, thread: &str, paths: &[impl AsRef<Path> + Sync]) -> Result<Value> {
        let thread_id = parse_thread_id(thread)?;
        Ok(json::to_value(&upload(&self.gateway().await?, thread_id, paths).await?))
    }

    /// A thread's uploads, as `files` and `count`.
    pub async fn list_uploads(&self, thread: &str) -> Result<Value> {
        let gateway = self.gateway_without_reload();
        to_json(thread_folder(&gateway, parse_thread_id(thread)?)?.uploads().await)
    }

    /// Removes an upload, and its Markdown copy.
    pub async fn delete_upload(&self, thread: &str, filename: &str) -> Result<Value> {
        let gateway = self.gateway_without_reload();
        to_json(
            thread_folder(&gateway, parse_thread_id(thread)?)?
                .delete_upload(filename)
                .await,
        )
    }

    /// The bytes and the media type of a thread's file of up to 1 GiB, such as `/mnt/user-data/outputs/report.md`.
    pub async fn get_artifact(&self, thread: &str, path: &str) -> Result<(Vec<u8>, String)> {
        let path = format!("/{}", path.trim_start_matches('/'));
        let gateway = self.gateway_without_reload();
        let folder = thread_folder(&gateway, parse_thread_id(thread)?)?;
        let bytes = folder.files().read_bytes(&path, MAX_ARTIFACT_BYTES).await;
        Ok((
            bytes.map_err(Error::from_file)?,
            mime_guess::from_path(path).first_or_octet_stream().to_string(),
        ))
    }
}

fn thread_folder(gateway: &Gateway, thread_id: ThreadId) -> Result<ThreadFolder<'_>> {
    gateway
        .thread_folder(&thread_id.to_string())
        .map_err(Error::from_gateway)
}

pub(super) async fn upload(
    gateway: &Gateway,
    thread_id: ThreadId,
    paths: &[impl AsRef<Path> + Sync],
) -> Result<StoredUploads> {
    let folder = thread_folder(gateway, thread_id)?;
    let mut batch = folder.begin_upload();
    for path in paths {
        copy_into(&mut batch, path.as_ref()).await?;
    }
    batch.commit().await.map_err(Error::from_gateway)
}

/// Opens a regular file. Anything else is rejected, because opening a pipe could block forever.
pub(super) async fn open(path: &Path) -> Result<File> {
    let metadata = fs::metadata(path).await.map_err(|error| Error::from_io(path, &error))?;
    if !metadata.is_file() {
        return Err(Error::invalid(format!("{} is not a regular file", path.display())));
    }
    File::open(path).await.map_err(|error| Error::from_io(path, &error))
}

async fn copy_into(batch: &mut UploadBatch<'_>, path: &Path) -> Result<()> {
    let mut file = open(path).await?;
    let Some(mut writer) = batch
        .add_file(&path.to_string_lossy())
        .await
        .map_err(Error::from_gateway)?
    else {
        return Err(Error::invalid(format!("{} has no usable name", path.display())));
    };
    let mut chunk = vec![0; CHUNK_BYTES];
    loop {
        let length = file
            .read(&mut chunk)
            .await
            .map_err(|error| Error::from_io(path, &error))?;
        if length == 0 {
            return Ok(());
        }
        writer.write(&chunk[..length]).await.map_err(Error::from_gateway)?;
    }
}

//! Saves a user's edit of a text file that the agent made, unless the file has changed since the user opened it.

use std::io::{self, Read, Seek};
use std::path::{Component, Path};

use antler_protocol::ThreadStatus;
use antler_runtime::RuntimeError;
use antler_sandbox::{FileError, FileErrorKind, OUTPUTS, OpenFile, TextEncoding};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use crate::error::Result;
use crate::{Gateway, GatewayError};

const MAX_EDITED_BYTES: u64 = 2 << 20;
const BYTE_ORDER_MARK: &str = "\u{feff}";

#[derive(Deserialize, ToSchema)]
pub struct ArtifactEdit {
    pub content: String,
    /// The hash of the file as the user opened it, which is its `ETag`.
    pub expected_sha256: String,
}

#[derive(Serialize, ToSchema)]
pub struct SavedArtifact {
    pub path: String,
    pub sha256: String,
    pub size: usize,
}

impl Gateway {
    pub async fn edit_artifact(&self, thread_id: &str, path: String, edit: ArtifactEdit) -> Result<SavedArtifact> {
        let folder = self.thread_folder(thread_id)?;
        check_editable(&path, &edit)?;
        self.refuse_during_run(thread_id).await?;
        let old_bytes = folder.files().read_bytes(&path, MAX_EDITED_BYTES).await?;
        let Some(old_text) = str::from_utf8(&old_bytes).ok().filter(|text| !text.contains('\0')) else {
            return Err(GatewayError::ArtifactNotText(path));
        };
        if !sha256(&old_bytes).eq_ignore_ascii_case(&edit.expected_sha256) {
            return Err(GatewayError::ArtifactChanged(path));
        }
        // `Workspace::edit` preserves a file's byte order mark, and passes only the text after it to the closure.
        let expected = old_text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(old_text).to_owned();
        let mark_length = old_bytes.len() - expected.len();
        let new_bytes = [&old_bytes[..mark_length], edit.content.as_bytes()].concat();
        if new_bytes.len() > old_bytes.len() {
            self.check_disk_quota(new_bytes.len() - old_bytes.len()).await?;
        }
        // The text is compared again under the file's lock, so of two simultaneous saves only one succeeds.
        let replace = move |current: &str| if current == expected { Ok(edit.content) } else { Err(()) };
        match folder.files().edit(&path, TextEncoding::default(), replace).await? {
            Ok(()) => Ok(SavedArtifact {
                path,
                sha256: sha256(&new_bytes),
                size: new_bytes.len(),
            }),
            Err(()) => Err(GatewayError::ArtifactChanged(path)),
        }
    }

    /// Fails if the thread has an unfinished run. A folder whose thread does not exist passes the check.
    async fn refuse_during_run(&self, thread_id: &str) -> Result<()> {
        let Ok(thread_id) = thread_id.parse() else {
            return Ok(());
        };
        match self.runtime.threads().get(thread_id).await {
            Ok(thread) if thread.status == ThreadStatus::Busy => Err(crate::chat::busy_error()),
            Ok(_) | Err(RuntimeError::NotFound(_)) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}

fn check_editable(path: &str, edit: &ArtifactEdit) -> Result<()> {
    let leaves_folder = Path::new(path).components().any(|part| part == Component::ParentDir);
    if leaves_folder || !Path::new(path).starts_with(OUTPUTS) {
        return Err(GatewayError::Invalid(format!(
            "path: only files in {OUTPUTS} can be edited"
        )));
    }
    if edit.content.contains('\0') {
        return Err(GatewayError::ArtifactNotText("The new content".to_owned()));
    }
    if edit.content.len() as u64 > MAX_EDITED_BYTES {
        let kind = FileErrorKind::TooLarge {
            limit: MAX_EDITED_BYTES,
        };
        let path = path.to_owned();
        return Err(FileError { path, kind }.into());
    }
    Ok(())
}

/// Returns the hash that an edit must send as `expected_sha256`, or `None` if the file is too large to edit. This
/// function does blocking I/O.
pub fn content_hash(file: &mut OpenFile) -> io::Result<Option<String>> {
    if file.size > MAX_EDITED_BYTES {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    (&file.file).take(file.size).read_to_end(&mut bytes)?;
    file.file.rewind()?;
    Ok(Some(sha256(&bytes)))
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

//! Tracks which upload is the Markdown copy of which document.
//!
//! File names are not enough: if the user has uploaded an `a.md`, the copy of `a.pdf` is named `a_1.md`. Each converted
//! document therefore has a record, stored where the agent cannot reach it. The record becomes invalid when either file
//! changes, and the copy is then treated as an ordinary upload.

use std::io;
use std::time::UNIX_EPOCH;

use cap_std::fs::Dir;

use crate::thread::{create_and_open, if_present, open_folder};
use crate::{FileError, Upload, UploadName, Workspace};

const RECORDS: &str = "markdown-copies";

impl Workspace {
    /// Stores `markdown` beside `document`, as `STEM.md` or under the next free name, and returns that name.
    pub async fn store_markdown_copy(&self, document: &Upload, markdown: &str) -> Result<String, FileError> {
        let original = document.filename.clone();
        let mut staged = self.stage_upload(UploadName::for_markdown_copy(&original)).await?;
        // Uploads with equal content are deduplicated. This header keeps two documents with the same text from sharing
        // a copy.
        staged
            .write(format!("<!-- Converted from {original} -->\n\n").as_bytes())
            .await?;
        staged.write(markdown.as_bytes()).await?;
        let copy = staged.commit().await?.filename;
        self.blocking(&document.virtual_path(), move |files, _| {
            let record = record(&files.open_uploads()?, &original, &copy)?;
            create_and_open(&files.folder.join(RECORDS))?.write(original, record)?;
            Ok(copy)
        })
        .await
    }

    pub(crate) fn markdown_copies(&self) -> io::Result<MarkdownCopies> {
        if_present(open_folder(&self.folder.join(RECORDS))).map(MarkdownCopies)
    }
}

/// The folder of a thread's records, or `None` if that folder has not been created.
pub(crate) struct MarkdownCopies(Option<Dir>);

impl MarkdownCopies {
    /// Returns the name of the document's Markdown copy, if it has one and neither file has changed.
    pub(crate) fn copy_name(&self, uploads: &Dir, document: &str) -> io::Result<Option<String>> {
        let Some(records) = &self.0 else { return Ok(None) };
        let Some(stored) = if_present(records.read_to_string(document))? else {
            return Ok(None);
        };
        let Some((copy, _)) = stored.split_once('\n') else {
            return Ok(None);
        };
        let current = if_present(record(uploads, document, copy))?;
        if current.as_ref() == Some(&stored) {
            Ok(Some(copy.to_owned()))
        } else {
            Ok(None)
        }
    }

    /// Removes the document's copy and its record.
    pub(crate) fn remove(&self, uploads: &Dir, document: &str) -> io::Result<()> {
        if let Some(records) = &self.0
            && let Some(copy) = self.copy_name(uploads, document)?
        {
            uploads.remove_file(copy)?;
            records.remove_file(document)?;
        }
        Ok(())
    }
}

/// Builds a record: the copy's name, then the size and modification time of each of the two files.
fn record(uploads: &Dir, document: &str, copy: &str) -> io::Result<String> {
    let version = |name| {
        let metadata = uploads.symlink_metadata(name)?;
        let modified = metadata
            .modified()?
            .into_std()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default();
        io::Result::Ok(format!("{} {}", metadata.len(), modified.as_nanos()))
    };
    Ok(format!("{copy}\n{}\n{}\n", version(document)?, version(copy)?))
}

//! The user's uploads. Each is staged where the agent cannot see it, and never overwrites another file.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::Path;
use std::time::SystemTime;

use cap_std::fs::Dir;
use tokio::io::{AsyncWriteExt, BufWriter};

use crate::staged_file::StagedFile;
use crate::temp_file::sync_dir;
use crate::thread::{if_present, open_folder};
use crate::{FileError, FileErrorKind, OpenFile, UPLOADS, Workspace};

const MAX_NAME_BYTES: usize = 255;
const MAX_EXTENSION_BYTES: usize = 32;
const WRITE_BUFFER_BYTES: usize = 256 << 10;

/// A file in the uploads folder.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Upload {
    pub filename: String,
    pub size: u64,
    pub modified: SystemTime,
    /// The name of the upload that holds this document as Markdown.
    pub markdown_copy: Option<String>,
}

impl Upload {
    pub fn virtual_path(&self) -> String {
        upload_path(&self.filename)
    }

    pub fn markdown_path(&self) -> Option<String> {
        self.markdown_copy.as_deref().map(upload_path)
    }

    /// The extension including its dot, or an empty string.
    pub fn extension(&self) -> &str {
        split_extension(&self.filename).1
    }
}

/// A name that an upload can be stored under.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UploadName(String);

impl UploadName {
    /// Strips the folders from a client's file name. Returns `None` if no usable name is left.
    pub fn new(sent: &str) -> Option<Self> {
        let name = sent.rsplit('/').next()?;
        if !is_plain_name(name) || name.contains('\\') {
            return None;
        }
        // A line break in a name would look like a second entry wherever files are listed.
        Some(Self(name.replace(char::is_control, "_")))
    }

    pub(crate) fn for_markdown_copy(document: &str) -> Self {
        Self(format!("{}.md", split_extension(document).0))
    }

    /// Returns the name to try: `a.md`, `a_1.md`, `a_2.md` and so on. The stem is truncated if the name would be too
    /// long.
    fn candidate(&self, attempt: usize) -> String {
        let (stem, extension) = split_extension(&self.0);
        let ending = if attempt == 0 {
            extension.to_owned()
        } else {
            format!("_{attempt}{extension}")
        };
        format!(
            "{}{ending}",
            &stem[..stem.floor_char_boundary(MAX_NAME_BYTES - ending.len())]
        )
    }
}

/// An upload that is being received. If it is dropped before [`commit`](Self::commit), its temporary file is removed.
#[derive(Debug)]
pub struct StagedUpload {
    files: Workspace,
    name: UploadName,
    staged: StagedFile,
    writer: BufWriter<tokio::fs::File>,
}

impl StagedUpload {
    pub async fn write(&mut self, chunk: &[u8]) -> Result<(), FileError> {
        self.writer
            .write_all(chunk)
            .await
            .map_err(|error| FileErrorKind::from(error).with_path(upload_path(&self.name.0)))
    }

    /// Stores the file durably under its name. If a file with other content has that name, the next free name is used.
    pub async fn commit(self) -> Result<Upload, FileError> {
        let Self {
            files,
            name,
            staged,
            mut writer,
        } = self;
        let path = upload_path(&name.0);
        writer
            .flush()
            .await
            .map_err(|error| FileErrorKind::from(error).with_path(&path))?;
        let file = writer.into_inner().into_std().await;
        let store = files.blocking(&path, move |files, _| {
            file.sync_all()?;
            let uploads = files.create_folders()?.open_dir("uploads")?;
            let filename = link_under_free_name(&staged, &file, &uploads, &name)?;
            sync_dir(&uploads)?;
            let metadata = file.metadata()?;
            Ok(Upload {
                filename,
                size: metadata.len(),
                modified: metadata.modified()?,
                markdown_copy: None,
            })
        });
        store.await
    }
}

impl Workspace {
    pub async fn stage_upload(&self, name: UploadName) -> Result<StagedUpload, FileError> {
        // The thread may never be created, so a new folder is marked as provisional, which lets it be removed later.
        let create = |files: &Self, _: &str| Ok(StagedFile::create(files.open_provisionally()?)?);
        let (staged, file) = self.blocking(&upload_path(&name.0), create).await?;
        let writer = BufWriter::with_capacity(WRITE_BUFFER_BYTES, file.into());
        Ok(StagedUpload {
            files: self.clone(),
            name,
            staged,
            writer,
        })
    }

    /// Lists the regular files in the uploads folder, sorted by name.
    pub async fn uploads(&self) -> Result<Vec<Upload>, FileError> {
        self.blocking(UPLOADS, |files, _| {
            let Some(dir) = if_present(files.open_uploads())? else {
                return Ok(Vec::new());
            };
            let copies = files.markdown_copies()?;
            let mut uploads = Vec::new();
            for entry in dir.entries()? {
                let entry = entry?;
                if let Some(metadata) = if_present(entry.metadata())?.filter(|metadata| metadata.is_file()) {
                    let filename = entry.file_name().to_string_lossy().into_owned();
                    let markdown_copy = match entry.file_name().to_str() {
                        Some(name) => copies.copy_name(&dir, name)?,
                        None => None,
                    };
                    let modified = metadata.modified()?.into_std();
                    uploads.push(Upload {
                        filename,
                        size: metadata.len(),
                        modified,
                        markdown_copy,
                    });
                }
            }
            uploads.sort_unstable_by(|a, b| a.filename.cmp(&b.filename));
            Ok(uploads)
        })
        .await
    }

    /// Removes a file and its Markdown copy from the uploads folder. For a symbolic link, removes the link and not its
    /// target.
    pub async fn delete_upload(&self, filename: &str) -> Result<(), FileError> {
        let name = filename.to_owned();
        self.blocking(&upload_path(filename), move |files, path| {
            if !is_plain_name(&name) {
                return Err(FileErrorKind::Outside);
            }
            // This call only validates the path, so the location is discarded.
            files.locate(path)?;
            let uploads = files.open_uploads()?;
            files.markdown_copies()?.remove(&uploads, &name)?;
            uploads.remove_file(name)?;
            Ok(sync_dir(&uploads)?)
        })
        .await
    }

    pub(crate) fn open_uploads(&self) -> io::Result<Dir> {
        open_folder(&self.user_data().host_path)?.open_dir("uploads")
    }
}

/// Links the staged file into `uploads`, and returns its name. Unlike a rename, a hard link fails if the name exists,
/// so two concurrent uploads with the same name cannot overwrite each other.
fn link_under_free_name(
    staged: &StagedFile,
    file: &File,
    uploads: &Dir,
    name: &UploadName,
) -> Result<String, FileErrorKind> {
    let mut attempt = 0;
    loop {
        let candidate = name.candidate(attempt);
        match staged.link(file, uploads, &candidate) {
            Ok(()) => return Ok(candidate),
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error.into()),
            Err(_) if has_same_content(file, uploads, &candidate)? => return Ok(candidate),
            Err(_) => attempt += 1,
        }
    }
}

fn has_same_content(mut staged: &File, uploads: &Dir, name: &str) -> Result<bool, FileErrorKind> {
    let stored = uploads.symlink_metadata(name)?;
    if !stored.is_file() || stored.len() != staged.metadata()?.len() {
        return Ok(false);
    }
    staged.rewind()?;
    let mut staged = BufReader::new(staged);
    let mut stored = OpenFile::new(uploads, name)?.file;
    let mut stored_chunk = Vec::new();
    loop {
        let chunk = staged.fill_buf()?;
        stored_chunk.resize(chunk.len(), 0);
        stored.read_exact(&mut stored_chunk)?;
        if chunk.is_empty() {
            return Ok(true);
        }
        if chunk != stored_chunk {
            return Ok(false);
        }
        staged.consume(stored_chunk.len());
    }
}

fn upload_path(filename: &str) -> String {
    format!("{UPLOADS}/{filename}")
}

fn is_plain_name(name: &str) -> bool {
    Path::new(name).file_name().is_some_and(|last| last == name)
}

/// Splits `name` before its last dot. The extension is empty if that dot is the first or last character, or if the
/// extension would be longer than `MAX_EXTENSION_BYTES`.
fn split_extension(name: &str) -> (&str, &str) {
    let dot = name
        .rfind('.')
        .filter(|&dot| dot > 0 && (2..=MAX_EXTENSION_BYTES).contains(&(name.len() - dot)));
    name.split_at(dot.unwrap_or(name.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_stripped_of_folders_or_refused() {
        for (sent, stored) in [
            ("../outputs/a b.txt", Some("a b.txt")),
            ("line\nbreak\0.txt", Some("line_break_.txt")),
            (".env", Some(".env")),
            ("", None),
            (".", None),
            ("a/..", None),
            ("folder/", None),
            ("C:\\a.txt", None),
        ] {
            assert_eq!(
                UploadName::new(sent).map(|name| name.candidate(0)).as_deref(),
                stored,
                "{sent:?}"
            );
        }
    }

    #[test]
    fn long_names_keep_their_number_and_extension() {
        let name = UploadName::new(&format!("{}.md", "鹿".repeat(84))).unwrap();
        assert_eq!(name.candidate(0), name.0);
        assert_eq!(name.candidate(1), format!("{}_1.md", "鹿".repeat(83)));
    }
}

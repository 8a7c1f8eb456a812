//! Validates and unpacks a `.skill` archive. It comes from the model or from a third party, so nothing in it is
//! trusted.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufReader, ErrorKind, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use zip::ZipArchive;
use zip::result::ZipError;

use super::SKILL_FILE;
use super::install::{InstallError, invalid};

const MAX_UNPACKED_BYTES: u64 = 512 << 20;
const MAX_MEMBERS: usize = 10_000;
const MAX_SKILL_FILE_BYTES: u64 = 1 << 20;

pub(super) struct Archive {
    zip: ZipArchive<BufReader<File>>,
    /// Each file's index in the archive, and its path in the skill.
    files: Vec<(usize, PathBuf)>,
}

impl Archive {
    pub(super) fn open(file: File) -> Result<Self, InstallError> {
        let mut zip = ZipArchive::new(BufReader::new(file))?;
        if zip.len() > MAX_MEMBERS {
            return Err(invalid(format!("it has more than {MAX_MEMBERS} members")));
        }
        let mut files = Vec::new();
        let mut bytes = 0_u64;
        for index in 0..zip.len() {
            let member = zip.by_index(index)?;
            let path = inner_path(&member.name()?)?;
            bytes = bytes.saturating_add(member.size());
            if !member.is_dir() && !member.is_symlink() && !path.starts_with("__MACOSX") {
                files.push((index, path));
            }
        }
        if bytes > MAX_UNPACKED_BYTES {
            return Err(invalid(format!(
                "it unpacks to more than {} MiB",
                MAX_UNPACKED_BYTES >> 20
            )));
        }
        let top = skill_folder(&files);
        let files = files
            .iter()
            .filter_map(|(index, path)| Some((*index, path.strip_prefix(&top).ok()?.to_owned())));
        Ok(Self {
            zip,
            files: files.collect(),
        })
    }

    pub(super) fn skill_text(&mut self) -> Result<String, InstallError> {
        let found = self.files.iter().find(|(_, path)| path == Path::new(SKILL_FILE));
        let (index, _) = found.ok_or_else(|| invalid("it has no SKILL.md at its top or in its only folder"))?;
        let mut bytes = Vec::new();
        self.zip
            .by_index(*index)?
            .take(MAX_SKILL_FILE_BYTES + 1)
            .read_to_end(&mut bytes)
            .map_err(invalid)?;
        if bytes.len() as u64 > MAX_SKILL_FILE_BYTES {
            return Err(invalid(format!(
                "its SKILL.md is larger than {} MiB",
                MAX_SKILL_FILE_BYTES >> 20
            )));
        }
        Ok(String::from_utf8_lossy(&bytes)
            .trim_start_matches('\u{feff}')
            .to_owned())
    }

    pub(super) fn unpack(mut self, folder: &Path) -> Result<(), InstallError> {
        for (index, path) in &self.files {
            let member = self.zip.by_index(*index)?;
            let size = member.size();
            let is_executable = member.unix_mode().is_some_and(|mode| mode & 0o100 != 0);
            let written = write(member.take(size + 1), &folder.join(path), is_executable);
            if written.map_err(|error| classify_error(error, path))? != size {
                return Err(invalid(format!("{} does not have its declared size", path.display())));
            }
        }
        Ok(())
    }
}

/// Turns a member's name into a relative path that cannot leave the archive. Some Windows tools separate folders with
/// backslashes.
fn inner_path(name: &str) -> Result<PathBuf, InstallError> {
    let parts = name.split(['/', '\\']);
    let has_drive = matches!(name.as_bytes(), [_, b':', b'/' | b'\\', ..]);
    if has_drive || name.starts_with(['/', '\\']) || parts.clone().any(|part| part == "..") {
        return Err(invalid(format!("its member {name} has a path outside the archive")));
    }
    Ok(parts.filter(|part| !matches!(*part, "" | ".")).collect())
}

/// The folder that holds the skill. It is the archive's root, unless all files that are not hidden lie in one top-level
/// folder.
fn skill_folder(files: &[(usize, PathBuf)]) -> PathBuf {
    let top_level_names = files.iter().filter_map(|(_, path)| path.iter().next());
    let mut visible = top_level_names.filter(|top| !top.as_encoded_bytes().starts_with(b"."));
    match visible.next() {
        Some(first) if first != SKILL_FILE && visible.all(|top| top == first) => first.into(),
        _ => PathBuf::new(),
    }
}

fn write(mut content: impl Read, path: &Path, is_executable: bool) -> io::Result<u64> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    let mode = if is_executable { 0o777 } else { 0o666 };
    let mut file = OpenOptions::new().write(true).create_new(true).mode(mode).open(path)?;
    let size = io::copy(&mut content, &mut file)?;
    file.sync_all()?;
    Ok(size)
}

/// Distinguishes errors caused by an invalid archive from disk errors.
fn classify_error(error: io::Error, member: &Path) -> InstallError {
    use ErrorKind::*;
    match error.kind() {
        AlreadyExists | NotADirectory => invalid(format!("{} clashes with another member", member.display())),
        InvalidData | InvalidInput | InvalidFilename | UnexpectedEof => {
            invalid(format!("{}: {error}", member.display()))
        }
        _ => error.into(),
    }
}

impl From<ZipError> for InstallError {
    fn from(error: ZipError) -> Self {
        invalid(error)
    }
}

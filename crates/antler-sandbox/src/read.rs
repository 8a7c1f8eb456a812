//! Reads files in bounded time and memory, whatever kind of file a command has created.

use std::fs::File;
use std::io::{BufRead, Read};
use std::ops::RangeInclusive;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::SystemTime;

use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use rustix::fs::OFlags;

use crate::{FileError, FileErrorKind, TextEncoding, Workspace};

/// How far into a file [`Workspace::read_lines`] looks for the first requested line.
const MAX_SKIPPED_BYTES: u64 = 1 << 30;
const MAX_BYTES_PER_CHAR: usize = 4;

/// A regular file, open for reading.
#[derive(Debug)]
pub struct OpenFile {
    pub file: File,
    pub size: u64,
    pub modified: SystemTime,
}

/// A range of lines from a text file.
#[derive(Debug, PartialEq, Eq)]
pub struct Excerpt {
    pub text: String,
    pub end: ExcerptEnd,
}

#[derive(Debug, PartialEq, Eq)]
pub enum ExcerptEnd {
    /// The text has all the requested lines that the file contains.
    Complete,
    /// This line is the first that did not fit.
    BeforeLine(usize),
    /// The first requested line alone exceeds the limit, and the text is the start of that line.
    WithinLine(usize),
    /// The file has only this many lines, and the range starts after them.
    PastLastLine(usize),
}

impl Workspace {
    /// Opens a file for reading, for example to serve a download.
    pub async fn open(&self, path: &str) -> Result<OpenFile, FileError> {
        self.blocking(path, Self::open_blocking).await
    }

    /// Reads a whole file. Fails if it has more than `limit` bytes.
    pub async fn read_bytes(&self, path: &str, limit: u64) -> Result<Vec<u8>, FileError> {
        self.blocking(path, move |files, path| files.open_blocking(path)?.read_all(limit))
            .await
    }

    /// Reads as many whole `lines`, counted from 1, as fit in `max_chars`. Invalid bytes become U+FFFD.
    pub async fn read_lines(
        &self,
        path: &str,
        lines: RangeInclusive<usize>,
        max_chars: usize,
        encoding: TextEncoding,
    ) -> Result<Excerpt, FileError> {
        self.blocking(path, move |files, path| {
            Excerpt::read(files.open_blocking(path)?.file, lines, max_chars, encoding)
        })
        .await
    }

    pub async fn has_document_signature(&self, path: &str) -> Result<bool, FileError> {
        self.blocking(path, |files, path| {
            Ok(files.open_blocking(path)?.has_document_signature()?)
        })
        .await
    }

    /// Like [`Self::open`], but blocks.
    pub fn open_blocking(&self, path: &str) -> Result<OpenFile, FileErrorKind> {
        let location = self.locate_existing(path)?;
        if location.is_standard_folder() {
            return Err(FileErrorKind::IsFolder);
        }
        OpenFile::new(&location.open_mount()?, &location.relative)
    }
}

impl OpenFile {
    pub(crate) fn new(dir: &Dir, path: impl AsRef<Path>) -> Result<Self, FileErrorKind> {
        let file = open_regular(dir, path.as_ref(), OpenOptions::new().read(true))?;
        let metadata = file.metadata()?;
        Ok(Self {
            file,
            size: metadata.len(),
            modified: metadata.modified()?,
        })
    }

    /// Whether the file starts with the signature of a PDF or an Office document. The extension is not enough, because
    /// many programs export plain text as `.xls` or `.doc`.
    pub(crate) fn has_document_signature(&self) -> std::io::Result<bool> {
        // A PDF's header may be anywhere in its first kilobyte.
        let mut buffer = [0; 1024];
        let length = self.file.read_at(&mut buffer, 0)?;
        let start = &buffer[..length];
        let office_signatures: [&[u8]; 3] = [b"PK", b"\xD0\xCF\x11\xE0", br"{\rtf"];
        Ok(office_signatures.iter().any(|signature| start.starts_with(signature))
            || start.windows(5).any(|bytes| bytes == b"%PDF-"))
    }

    pub(crate) fn read_all(&self, limit: u64) -> Result<Vec<u8>, FileErrorKind> {
        if self.size > limit {
            return Err(FileErrorKind::TooLarge { limit });
        }
        let mut bytes = Vec::with_capacity(self.size as usize);
        (&self.file).take(self.size).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

/// Opens a regular file. `O_NONBLOCK` is set because opening a named pipe would block until its other end is opened.
pub(crate) fn open_regular(dir: &Dir, path: &Path, options: &mut OpenOptions) -> Result<File, FileErrorKind> {
    let file = match dir.open_with(path, options.custom_flags(OFlags::NONBLOCK.bits().cast_signed())) {
        Err(error) if error.raw_os_error() == Some(rustix::io::Errno::NXIO.raw_os_error()) => {
            return Err(FileErrorKind::Special);
        }
        opened => opened?.into_std(),
    };
    match file.metadata()?.file_type() {
        kind if kind.is_file() => Ok(file),
        kind if kind.is_dir() => Err(FileErrorKind::IsFolder),
        _ => Err(FileErrorKind::Special),
    }
}

impl Excerpt {
    /// Takes as many whole `lines`, counted from 1, from `bytes` as fit in `max_chars`.
    pub fn read(
        bytes: impl Read,
        lines: RangeInclusive<usize>,
        max_chars: usize,
        encoding: TextEncoding,
    ) -> Result<Self, FileErrorKind> {
        excerpt(encoding.reader(bytes)?, lines, max_chars)
    }
}

fn excerpt(mut reader: impl BufRead, lines: RangeInclusive<usize>, max_chars: usize) -> Result<Excerpt, FileErrorKind> {
    let mut skip_reader = reader.by_ref().take(MAX_SKIPPED_BYTES);
    let mut skipped_lines = 0;
    while skipped_lines + 1 < *lines.start() && skip_reader.skip_until(b'\n')? > 0 {
        skipped_lines += 1;
    }
    if skip_reader.limit() == 0 {
        return Err(FileErrorKind::TooLarge {
            limit: MAX_SKIPPED_BYTES,
        });
    }
    let mut text = String::new();
    if skipped_lines > 0 && reader.fill_buf()?.is_empty() {
        return Ok(Excerpt {
            text,
            end: ExcerptEnd::PastLastLine(skipped_lines),
        });
    }

    let mut remaining_chars = max_chars;
    let mut bytes = Vec::new();
    for number in lines {
        bytes.clear();
        let enough_to_overflow = remaining_chars.saturating_add(1).saturating_mul(MAX_BYTES_PER_CHAR);
        let bytes_read = reader
            .by_ref()
            .take(enough_to_overflow as u64)
            .read_until(b'\n', &mut bytes)?;
        if bytes_read == 0 {
            break;
        }
        let line = String::from_utf8_lossy(&bytes);
        match remaining_chars.checked_sub(line.chars().count()) {
            Some(left) => remaining_chars = left,
            None if text.is_empty() => {
                return Ok(Excerpt {
                    text: line.chars().take(remaining_chars).collect(),
                    end: ExcerptEnd::WithinLine(number),
                });
            }
            None => {
                return Ok(Excerpt {
                    text,
                    end: ExcerptEnd::BeforeLine(number),
                });
            }
        }
        text.push_str(&line);
    }
    Ok(Excerpt {
        text,
        end: ExcerptEnd::Complete,
    })
}

#[cfg(test)]
mod tests {
    use super::ExcerptEnd::*;
    use super::*;

    #[test]
    fn excerpts_end_on_whole_lines_and_whole_characters() {
        for (file, lines, max_chars, text, end) in [
            ("a\nb\nc\n", 1..=usize::MAX, 6, "a\nb\nc\n", Complete),
            ("a\r\nb\r\nc", 2..=9, 99, "b\r\nc", Complete),
            ("a\nb\nc\n", 1..=2, 99, "a\nb\n", Complete),
            ("a\nb\nc\n", 1..=9, 5, "a\nb\n", BeforeLine(3)),
            ("a\n🦌🦌🦌\n", 2..=9, 2, "🦌🦌", WithinLine(2)),
            ("a\nb\n", 3..=9, 99, "", PastLastLine(2)),
            ("a\nb", 7..=9, 99, "", PastLastLine(2)),
            ("\u{feff}a\n", 1..=9, 2, "a\n", Complete),
            ("", 1..=9, 99, "", Complete),
        ] {
            let excerpt = Excerpt::read(file.as_bytes(), lines, max_chars, TextEncoding::default());
            assert_eq!(excerpt.unwrap(), Excerpt { text: text.into(), end });
        }
    }
}

//! Text encodings. A file's byte order mark decides its encoding. Without one, the caller's choice applies, and the
//! default is UTF-8.

use std::borrow::Cow;
use std::io::{BufRead, BufReader, Cursor, Read};
use std::str::FromStr;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::FileErrorKind;

/// How many bytes at the start of a file are inspected to decide whether it is text.
pub(crate) const INSPECTED_BYTES: u64 = 8192;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TextEncoding(&'static Encoding);

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a known encoding; use a name such as windows-1252, gbk, big5, shift_jis, euc-kr or utf-16le")]
pub struct UnknownEncoding(String);

impl Default for TextEncoding {
    fn default() -> Self {
        Self(UTF_8)
    }
}

impl FromStr for TextEncoding {
    type Err = UnknownEncoding;

    fn from_str(label: &str) -> Result<Self, UnknownEncoding> {
        // Models often use Python's names, and these differ from the Encoding Standard's.
        let standard_label = match label.to_ascii_lowercase().as_str() {
            "latin-1" => "latin1",
            "cp932" => "shift_jis",
            "cp936" => "gbk",
            "cp949" => "euc-kr",
            "cp950" => "big5",
            "utf-8-sig" => "utf-8",
            _ => label,
        };
        Encoding::for_label_no_replacement(standard_label.as_bytes())
            .map(Self)
            .ok_or_else(|| UnknownEncoding(label.to_owned()))
    }
}

impl TextEncoding {
    /// The encoding of a file that starts with `start`, and the length of its byte order mark.
    pub(crate) fn detect(self, start: &[u8]) -> (Self, usize) {
        Encoding::for_bom(start).map_or((self, 0), |(encoding, bom_length)| (Self(encoding), bom_length))
    }

    /// Returns a reader that decodes `bytes` to UTF-8, without a byte order mark. Invalid bytes become U+FFFD.
    pub(crate) fn reader(self, bytes: impl Read) -> Result<impl BufRead, FileErrorKind> {
        let mut decoded = DecodeReaderBytesBuilder::new()
            .encoding(Some(self.0))
            .bom_override(true)
            .build(bytes);
        let mut start = Vec::new();
        decoded.by_ref().take(INSPECTED_BYTES).read_to_end(&mut start)?;
        if start.contains(&0) {
            return Err(FileErrorKind::Binary);
        }
        Ok(BufReader::new(Cursor::new(start).chain(decoded)))
    }

    /// Decodes `bytes`, and fails if any are invalid. This is for text that will be written back, so decoding must be
    /// lossless.
    pub(crate) fn decode_exactly(self, bytes: &[u8]) -> Result<Cow<'_, str>, FileErrorKind> {
        let text = self.0.decode_without_bom_handling_and_without_replacement(bytes);
        text.ok_or(FileErrorKind::WrongEncoding(self.0.name()))
    }

    pub(crate) fn encode(self, text: &str) -> Result<Cow<'_, [u8]>, FileErrorKind> {
        // `encoding_rs` follows the web's standard, which reads UTF-16 but never writes it.
        if self.0 == UTF_16LE || self.0 == UTF_16BE {
            let to_bytes = if self.0 == UTF_16LE {
                u16::to_le_bytes
            } else {
                u16::to_be_bytes
            };
            return Ok(text.encode_utf16().flat_map(to_bytes).collect());
        }
        let (bytes, _, has_unmappable) = self.0.encode(text);
        if has_unmappable {
            Err(FileErrorKind::Unencodable(self.0.name()))
        } else {
            Ok(bytes)
        }
    }
}

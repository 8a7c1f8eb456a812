//! Recognises a document by its content, and passes it to the reader of its format.

use crate::{ConversionError, office, pdf, rtf};

const EXTENSIONS: [&str; 10] = [
    "pdf", "doc", "docx", "docm", "xls", "xlsx", "xlsm", "ppt", "pptx", "pptm",
];
const ZIP_SIGNATURE: &[u8] = b"PK";
const COMPOUND_FILE_SIGNATURE: &[u8] = b"\xD0\xCF\x11\xE0";
/// PDF readers accept other bytes before the header, such as those that a mail program leaves.
const MAX_PDF_HEADER_OFFSET: usize = 1024;

/// Whether `filename` has the extension of a format that can be converted.
pub fn is_document(filename: &str) -> bool {
    let extension = filename.rsplit_once('.').map_or("", |(_, extension)| extension);
    EXTENSIONS.iter().any(|known| known.eq_ignore_ascii_case(extension))
}

pub(crate) fn to_markdown(content: &[u8]) -> Result<String, ConversionError> {
    let markdown = if content.starts_with(ZIP_SIGNATURE) {
        office::read_package(content)?
    } else if content.starts_with(COMPOUND_FILE_SIGNATURE) {
        office::read_compound_file(content)?
    } else if content.starts_with(br"{\rtf") {
        // Many programs export RTF under the name `.doc`.
        rtf::read(content)
    } else if content
        .windows(5)
        .take(MAX_PDF_HEADER_OFFSET)
        .any(|bytes| bytes == b"%PDF-")
    {
        pdf::read(content)?
    } else {
        return Err(ConversionError::failed(
            "it is not a PDF, Word, Excel or PowerPoint file",
        ));
    };
    if markdown.trim().is_empty() {
        Err(ConversionError::failed("it holds no text"))
    } else {
        Ok(markdown)
    }
}

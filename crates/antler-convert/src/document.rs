//! Converts PDF, Word, Excel and PowerPoint files.

use anydoc::ConvertError;

use crate::ConversionError;

const EXTENSIONS: [&str; 10] = [
    "pdf", "doc", "docx", "docm", "xls", "xlsx", "xlsm", "ppt", "pptx", "pptm",
];

/// Whether `filename` has the extension of a format that can be converted.
pub fn is_document(filename: &str) -> bool {
    let extension = filename.rsplit_once('.').map_or("", |(_, extension)| extension);
    EXTENSIONS.iter().any(|known| known.eq_ignore_ascii_case(extension))
}

pub(crate) fn to_markdown(content: &[u8]) -> Result<String, ConversionError> {
    let markdown = match anydoc::to_markdown_bytes(content, None) {
        Err(ConvertError::NeedsOcr { .. }) => readable_pages(content)?,
        converted => converted.map_err(ConversionError::failed)?,
    };
    if markdown.trim().is_empty() {
        Err(ConversionError::failed("it holds no text"))
    } else {
        Ok(markdown)
    }
}

/// Converts a PDF page by page, with a note for each scanned page. anydoc rejects the whole PDF if one page is a scan.
fn readable_pages(pdf: &[u8]) -> Result<String, ConversionError> {
    let pages = pdf_inspector::extract_pages_markdown_mem(pdf, None)
        .map_err(ConversionError::failed)?
        .pages;
    if pages.iter().all(|page| page.needs_ocr) {
        return Err(ConversionError::failed("no page holds readable text; a scan needs OCR"));
    }
    let texts = pages.iter().map(|page| {
        if page.needs_ocr {
            format!("[Page {} has no readable text. It may be a scan.]\n", page.page + 1)
        } else {
            format!("{}\n", page.markdown.trim_end())
        }
    });
    Ok(texts.collect::<Vec<_>>().join("\n"))
}

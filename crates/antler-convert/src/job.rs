//! The input of one conversion: a header line, then the content. The header is a web page's URL, the number of the PDF
//! page to render, or empty for a document.

use std::io;
use std::time::Duration;

use url::Url;

use crate::{PdfPage, document, page};

#[derive(Debug, thiserror::Error)]
pub enum ConversionError {
    #[error("{0}")]
    Failed(String),
    #[error("the conversion did not end within {0:?}")]
    TimedOut(Duration),
    #[error("the converter could not run: {0}")]
    Io(#[from] io::Error),
}

impl ConversionError {
    pub(crate) fn failed(reason: impl ToString) -> Self {
        Self::Failed(reason.to_string())
    }
}

pub(crate) fn header_line(page_url: Option<&Url>) -> String {
    format!("{}\n", page_url.map_or("", Url::as_str))
}

pub(crate) fn run(job: &[u8]) -> Result<String, ConversionError> {
    let mut parts = job.splitn(2, |&byte| byte == b'\n');
    let header = String::from_utf8_lossy(parts.next().unwrap_or_default());
    let content = parts.next().unwrap_or_default();
    if header.is_empty() {
        return document::to_markdown(content);
    }
    if let Ok(number) = header.parse() {
        return Ok(PdfPage::draw(content, number)?.encode());
    }
    let url = Url::parse(&header).map_err(ConversionError::failed)?;
    Ok(page::read(&url, &String::from_utf8_lossy(content))?.encode())
}

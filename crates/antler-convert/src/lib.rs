//! Converts documents and web pages to Markdown, and renders PDF pages as SVG.
//!
//! The input is untrusted, and can make a parser loop forever or exhaust the memory or the stack. A [`Converter`]
//! therefore runs each conversion in a child process, which calls [`run_as_child`].

mod child;
mod converter;
mod document;
mod job;
mod markdown;
mod office;
mod page;
mod pdf;
mod rtf;
mod sheet;
mod symbol_font;

pub use child::run_as_child;
pub use converter::Converter;
pub use document::is_document;
pub use job::ConversionError;
pub use page::Page;
pub use pdf::PdfPage;

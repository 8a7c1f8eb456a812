//! Reads a PDF page by page.
//!
//! A PDF stores only where each glyph is drawn. `hayro` interprets the page, `glyphs` collects what it draws, `spans`
//! joins the glyphs into pieces of text, `columns` puts those in reading order, and `layout` writes them as paragraphs
//! and tables. No text is filtered out as unimportant, so page numbers and running headers are kept.

mod annotations;
mod columns;
mod glyphs;
mod layout;
mod spans;
mod svg;

use hayro_interpret::InterpreterCache;
use hayro_interpret::hayro_syntax::object::Dict;
use hayro_interpret::hayro_syntax::{LoadPdfError, Pdf};

use self::glyphs::PageContent;
pub use self::svg::PdfPage;
use crate::{ConversionError, markdown};

/// The output mentions a page's pictures only if they cover at least this fraction of it, which excludes logos.
const MIN_PICTURE_COVERAGE: f64 = 0.05;

fn open(content: &[u8]) -> Result<Pdf, ConversionError> {
    Pdf::new(content.to_vec()).map_err(|error| match error {
        LoadPdfError::Decryption(reason) => ConversionError::Failed(format!("it is encrypted: {reason}")),
        LoadPdfError::Invalid => ConversionError::failed("it is a damaged PDF"),
    })
}

pub(crate) fn read(content: &[u8]) -> Result<String, ConversionError> {
    let pdf = open(content)?;
    let cache = InterpreterCache::new();
    let mut blocks = Vec::new();
    let mut has_text = false;
    for (number, page) in (1..).zip(pdf.pages().iter()) {
        let page_content = PageContent::of(page, &cache);
        let texts = spans::by_direction(&page_content.glyphs)
            .into_iter()
            .map(layout::to_markdown);
        let annotations = annotations::notes(page);
        if page_content
            .glyphs
            .iter()
            .any(|glyph| !matches!(glyph.text.trim(), "" | "\u{fffd}"))
        {
            has_text = true;
            blocks.push(format!("[Page {number}]"));
            blocks.extend(texts.chain(omissions(&page_content)));
        } else {
            blocks.push(format!("[Page {number} has no readable text. It may be a scan.]"));
        }
        has_text |= !annotations.is_empty();
        blocks.extend(annotations);
    }
    if !has_text {
        return Err(ConversionError::failed("no page holds readable text; a scan needs OCR"));
    }
    if let Some(catalog) = pdf.xref().get::<Dict>(pdf.xref().root_id()) {
        let has = |parent: &str, key: &str| catalog.get::<Dict>(parent).is_some_and(|dict| dict.contains_key(key));
        if has("Names", "EmbeddedFiles") {
            blocks.push("[Files that are attached to this PDF are not in this copy.]".to_owned());
        }
        if has("AcroForm", "XFA") {
            blocks.push(
                "[This PDF has an XFA form. Content that exists only in that form is not in this copy.]".to_owned(),
            );
        }
    }
    Ok(markdown::join(blocks))
}

/// Returns a note for each kind of page content that is missing from the extracted text.
fn omissions(page_content: &PageContent) -> Vec<String> {
    let mut notes = Vec::new();
    if page_content
        .glyphs
        .iter()
        .any(|glyph| glyph.text.contains(char::REPLACEMENT_CHARACTER))
    {
        notes.push("[Each \u{fffd} on this page is a character that its font does not identify.]".to_owned());
    }
    if page_content.has_unreadable_font {
        notes.push("[A font of this page could not be fully read, so some text may be missing or wrong.]".to_owned());
    }
    if page_content.picture_coverage >= MIN_PICTURE_COVERAGE {
        notes.push("[This page has pictures, which are not in this copy.]".to_owned());
    }
    notes
}

//! Reads Word, Excel and PowerPoint files with `office_oxide`.
//!
//! That crate's own Markdown loses minus signs, clause numbers and the structure of formulas, so only its parsers are
//! used. Content that the parsers would skip in a Word or PowerPoint file is first rewritten as plain text (`rewrite`),
//! and the parsed document is then written as Markdown (`render`). Workbooks go to [`sheet`]. Charts are replaced by
//! placeholders before parsing, and restored in the Markdown afterwards.

mod bullets;
mod chart;
mod math;
mod numbering;
mod render;
mod rewrite;
mod xml;

use std::borrow::Cow;
use std::io::{Cursor, Write};

use office_oxide::cfb::CfbReader;
use office_oxide::core::opc::OpcReader;
use office_oxide::options::ParseOptions;
use office_oxide::{Document, DocumentFormat};
use zip::result::ZipResult;
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use self::rewrite::Rewritten;
use crate::{ConversionError, sheet};

/// Reads a ZIP package, the format of Office 2007 and later.
pub(crate) fn read_package(content: &[u8]) -> Result<String, ConversionError> {
    let content = &*with_content_types(content).map_err(ConversionError::failed)?;
    let package = OpcReader::new(Cursor::new(content)).map_err(ConversionError::failed)?;
    let main_part = package.main_document_part().map_err(ConversionError::failed)?;
    let content_type = package.content_types().resolve(&main_part).unwrap_or_default();
    let main_part_is = |folder, types: [&str; 2]| {
        main_part.as_str().starts_with(folder) || types.iter().any(|name| content_type.contains(name))
    };
    let format = if main_part_is("/word/", ["wordprocessingml", "ms-word"]) {
        DocumentFormat::Docx
    } else if main_part_is("/ppt/", ["presentationml", "ms-powerpoint"]) {
        DocumentFormat::Pptx
    } else {
        let Rewritten { content, charts } = rewrite::charts(content)?;
        return Ok(charts.restore(sheet::read_xlsx(&content)?));
    };
    let Rewritten { content, charts } = rewrite::package(content)?;
    Ok(charts.restore(read_word_or_powerpoint(content, format)?))
}

/// Adds an empty list of content types to a package that has none. `office_oxide` requires the list but can do without
/// its entries.
fn with_content_types(content: &[u8]) -> ZipResult<Cow<'_, [u8]>> {
    const NAME: &str = "[Content_Types].xml";
    let archive = ZipArchive::new(Cursor::new(content))?;
    if archive
        .file_names()
        .flatten()
        .any(|name| name.eq_ignore_ascii_case(NAME))
    {
        return Ok(content.into());
    }
    let mut writer = ZipWriter::new_append(Cursor::new(content.to_vec()))?;
    writer.start_file(NAME, SimpleFileOptions::default())?;
    writer.write_all(br#"<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types"/>"#)?;
    Ok(writer.finish()?.into_inner().into())
}

/// Reads a compound file, the format of Office 97-2003 and of every encrypted Office file.
pub(crate) fn read_compound_file(content: &[u8]) -> Result<String, ConversionError> {
    let mut file = CfbReader::new(Cursor::new(content)).map_err(ConversionError::failed)?;
    if file.has_root_entry("EncryptedPackage") {
        Err(ConversionError::failed("it is protected by a password"))
    } else if file.has_root_entry("WordDocument") {
        // If the file is too damaged to patch, the original is used, since `office_oxide` may still be able to read it.
        read_word_or_powerpoint(
            bullets::disable_bullet_numbering(content).unwrap_or_else(|_| content.to_vec()),
            DocumentFormat::Doc,
        )
    } else if file.has_root_entry("PowerPoint Document") {
        read_word_or_powerpoint(content.to_vec(), DocumentFormat::Ppt)
    } else {
        let records = file.open_stream("Workbook").or_else(|_| file.open_stream("Book"));
        sheet::read_xls(content, &records.map_err(ConversionError::failed)?)
    }
}

fn read_word_or_powerpoint(content: Vec<u8>, format: DocumentFormat) -> Result<String, ConversionError> {
    let mut options = ParseOptions::default();
    options.include_hidden_text = true;
    let document = Document::from_reader_with(Cursor::new(content), format, &options);
    Ok(render::document(&document.map_err(ConversionError::failed)?.to_ir()))
}

//! Reads a workbook of Excel 2007 or later.

use std::collections::HashMap;
use std::io::Cursor;

use office_oxide::core::opc::OpcReader;
use office_oxide::ir::VerticalAlign;
use office_oxide::xlsx::{Cell, CellRef, CellValue, HyperlinkTarget, SheetState, Worksheet, XlsxDocument};
use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use super::{NumberFormat, Sheet};
use crate::{ConversionError, markdown};

pub(crate) fn read(content: &[u8]) -> Result<String, ConversionError> {
    let mut book = XlsxDocument::from_reader(Cursor::new(content)).map_err(ConversionError::failed)?;
    book.ensure_styles();
    // A library that writes workbooks without evaluating formulas stores a blank or 0 as every result. So the stored
    // results are trusted only if at least one of them is something else.
    let is_calculated = book
        .worksheets
        .iter()
        .flat_map(cells)
        .any(|cell| cell.formula().is_some() && !is_blank_or_zero(&cell.value));
    let mut package = OpcReader::new(Cursor::new(content)).map_err(ConversionError::failed)?;
    let mut formats = HashMap::new();
    let mut blocks = Vec::new();
    for source in &book.worksheets {
        let is_hidden = source.state != SheetState::Visible;
        let mut sheet = Sheet {
            name: source.name.clone(),
            is_hidden,
            ..Sheet::default()
        };
        for (row, cell) in numbered_cells(source) {
            let text = match (&cell.value, cell.formula()) {
                (CellValue::Empty, Some(formula)) => show_formula(&mut sheet, formula),
                (CellValue::Number(0.0), Some(formula)) if !is_calculated => {
                    format!("{} [stored as 0]", show_formula(&mut sheet, formula))
                }
                (_, Some(formula)) if !is_calculated => show_formula(&mut sheet, formula),
                (CellValue::Number(value), _) => {
                    let style = cell.style_index.unwrap_or(0);
                    sheet.format_number(
                        *value,
                        formats.entry(style).or_insert_with(|| number_format(&book, style)),
                    )
                }
                // Excel stores a carriage return as this escape.
                _ => rich_text(&book, cell)
                    .unwrap_or_else(|| book.format_cell_value(cell))
                    .replace("_x000D_", "\r"),
            };
            let font = book
                .styles
                .as_ref()
                .and_then(|styles| styles.font_for(cell.style_index.unwrap_or(0)));
            let is_struck_out = font.is_some_and(|font| font.strike);
            let text = if is_struck_out {
                markdown::enclose("~~", &text, "~~")
            } else {
                text
            };
            sheet.set(row, cell.reference.col, text);
        }
        add_non_cell_content(&mut sheet, source);
        if let Some(xml) = sheet_xml(&mut package, &book, &source.name) {
            mark_hidden_cells(&mut sheet, &xml);
        }
        blocks.push(sheet.into_markdown());
    }
    blocks.extend(book.chart_text.iter().cloned());
    let unreadable = book.unreadable_sheets.iter().chain(&book.unreadable_parts);
    blocks.extend(unreadable.map(|(name, reason)| format!("[{name} could not be read: {reason}]")));
    Ok(markdown::join(blocks))
}

fn cells(sheet: &Worksheet) -> impl Iterator<Item = &Cell> {
    sheet.rows.iter().flat_map(|row| &row.cells)
}

/// The cells with their row numbers. A file may leave out row numbers, so a row is always put below the one before it.
fn numbered_cells(sheet: &Worksheet) -> impl Iterator<Item = (u32, &Cell)> {
    let mut next_row = 0;
    sheet.rows.iter().flat_map(move |row| {
        let number = row.cells.iter().map(|cell| cell.reference.row).fold(next_row, u32::max);
        next_row = number.saturating_add(1);
        row.cells.iter().map(move |cell| (number, cell))
    })
}

fn is_blank_or_zero(value: &CellValue) -> bool {
    matches!(value, CellValue::Empty | CellValue::Number(0.0))
        || matches!(value, CellValue::String(text) if text.is_empty())
}

fn show_formula(sheet: &mut Sheet, formula: &str) -> String {
    sheet.shows_formulas = true;
    format!("={formula}")
}

fn number_format(book: &XlsxDocument, style: u32) -> NumberFormat {
    let styles = book.styles.as_ref();
    let id = styles
        .and_then(|styles| styles.number_format_id_for(style))
        .unwrap_or(0);
    let code = styles.and_then(|styles| styles.number_formats.get(&id));
    NumberFormat::new(id, code.map(String::as_str), book.workbook.date1904)
}

/// The text of a cell that has several formats, with its superscripts and subscripts marked. Returns `None` if the
/// cell has no text with a vertical alignment.
fn rich_text(book: &XlsxDocument, cell: &Cell) -> Option<String> {
    let runs = match cell.value {
        CellValue::SharedString(index) => book.shared_strings.get_shared(index)?.rich_text.as_ref()?,
        _ => cell.rich_runs()?,
    };
    if runs.iter().all(|run| run.vert_align.is_none()) {
        return None;
    }
    let texts = runs.iter().map(|run| match run.vert_align {
        Some(VerticalAlign::Superscript) => markdown::enclose("<sup>", &run.text, "</sup>"),
        Some(VerticalAlign::Subscript) => markdown::enclose("<sub>", &run.text, "</sub>"),
        _ => run.text.clone(),
    });
    Some(texts.collect())
}

/// Adds everything that is not a cell's value.
fn add_non_cell_content(sheet: &mut Sheet, source: &Worksheet) {
    for comment in source.comments.iter() {
        let cell = CellRef::parse(&comment.cell_ref).unwrap_or(CellRef { col: 0, row: 0 });
        sheet.comment(cell.row, cell.col, comment.author.as_deref(), &comment.text);
    }
    for link in &source.hyperlinks {
        if let (Some(cell), HyperlinkTarget::External(target)) = (CellRef::parse(&link.cell_ref), &link.target) {
            sheet.link(cell.row, cell.col, target);
        }
    }
    let appendix = &mut sheet.appendix;
    appendix.extend(
        source
            .text_shapes
            .iter()
            .map(|shape| markdown::enclose("[Text box: ", &shape.text, "]")),
    );
    appendix.extend(source.chart_text.iter().map(|text| text.to_string()));
    let pictures = source.images.iter().chain(&source.cell_images);
    appendix.extend(pictures.map(|picture| markdown::picture(picture.alt_text.as_deref())));
    let headers_and_footers = source.header_footer.active(&source.name).into_iter().flatten();
    appendix.extend(headers_and_footers.map(|text| markdown::enclose("[Header or footer: ", &text, "]")));
    appendix.extend(
        source
            .damage
            .iter()
            .map(|reason| format!("[The rest of this sheet could not be read: {reason}]")),
    );
    if source.comments_truncated || source.formulas_dropped > 0 {
        appendix.push("[This sheet has more comments or formulas than could be read.]".to_owned());
    }
}

fn sheet_xml(package: &mut OpcReader<Cursor<&[u8]>>, book: &XlsxDocument, name: &str) -> Option<Vec<u8>> {
    let id = &book.workbook.sheets.iter().find(|sheet| sheet.name == name)?.rel_id;
    let main_part = package.main_document_part().ok()?;
    let part = package
        .read_rels_for(&main_part)
        .ok()?
        .resolve_target(id, &main_part)
        .ok()?;
    package.read_part(&part).ok()
}

/// Marks the hidden rows and columns, which `office_oxide` does not report.
fn mark_hidden_cells(sheet: &mut Sheet, xml: &[u8]) {
    let attribute = |tag: &BytesStart, name: &str| Some(tag.try_get_attribute(name).ok()??.value.into_owned());
    let zero_based_attribute = |tag: &BytesStart, name: &str| attribute(tag, name)?.parse::<u32>().ok()?.checked_sub(1);
    let is_hidden = |tag: &BytesStart| matches!(attribute(tag, "hidden").as_deref(), Some("1" | "true"));
    let mut reader = Reader::from_reader(xml);
    loop {
        match reader.read_event() {
            Ok(Event::Start(tag) | Event::Empty(tag)) => match tag.local_name().as_ref() {
                "row" if is_hidden(&tag) => sheet.hidden_rows.extend(zero_based_attribute(&tag, "r")),
                "col" if is_hidden(&tag) => {
                    if let Some(first) = zero_based_attribute(&tag, "min")
                        && let Some(last) = zero_based_attribute(&tag, "max")
                    {
                        sheet.hidden_columns.push(first..=last);
                    }
                }
                _ => {}
            },
            // `office_oxide` has already reported a damaged sheet.
            Ok(Event::Eof) | Err(_) => return,
            Ok(_) => {}
        }
    }
}

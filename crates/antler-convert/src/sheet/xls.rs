//! Reads a workbook of Excel 97-2003.

use std::collections::HashMap;
use std::io::Cursor;

use encoding_rs::{UTF_16LE, WINDOWS_1252};
use office_oxide::xls::{CellValue, XlsDocument};

use super::{NumberFormat, Sheet};
use crate::{ConversionError, markdown};

// The types of records, as [MS-XLS] names them.
const BOF: u16 = 0x0809;
const EOF: u16 = 0x000A;
const BOUND_SHEET: u16 = 0x0085;
const COL_INFO: u16 = 0x007D;
const DATE_1904: u16 = 0x0022;
const FILE_PASS: u16 = 0x002F;
const FORMAT: u16 = 0x041E;
const ROW: u16 = 0x0208;
/// An "extended format", which is a cell style.
const XF: u16 = 0x00E0;
/// The version that Excel 97 and later write in a `BOF` record.
const BIFF8: u16 = 0x0600;

/// `stream` is the file's stream of records. Number formats and hidden cells are read from it, because `office_oxide`
/// does not provide them.
pub(crate) fn read(content: &[u8], stream: &[u8]) -> Result<String, ConversionError> {
    if records(stream).any(|(kind, _)| kind == FILE_PASS) {
        return Err(ConversionError::failed("it is protected by a password"));
    }
    let book = XlsDocument::from_reader(Cursor::new(content)).map_err(ConversionError::failed)?;
    let formats = number_formats(stream);
    let sheet_streams: Vec<_> = records(stream)
        .filter(|(kind, _)| *kind == BOUND_SHEET)
        .filter_map(|(_, data)| {
            // A `BOUND_SHEET` record starts with the offset of that sheet's records in `stream`.
            let offset = u32::from_le_bytes(*data.first_chunk()?) as usize;
            stream.get(offset..)
        })
        .collect();

    let mut blocks = Vec::new();
    for (index, source) in book.sheets.iter().enumerate() {
        let mut sheet = Sheet {
            name: source.name.clone(),
            is_hidden: source.hidden,
            ..Sheet::default()
        };
        for (row, (values, styles)) in (0..).zip(source.rows.iter().zip(&source.xf)) {
            for (column, (value, &style)) in (0..).zip(values.iter().zip(styles)) {
                let text = match (value, formats.get(usize::from(style))) {
                    (CellValue::Number(value), Some(format)) => sheet.format_number(*value, format),
                    _ => value.as_text(),
                };
                sheet.set(row, column, text);
            }
        }
        for comment in &source.comments {
            sheet.comment(
                comment.row.into(),
                comment.col.into(),
                comment.author.as_deref(),
                &comment.text,
            );
        }
        for link in &source.hyperlinks {
            sheet.link(link.row_first.into(), link.col_first.into(), &link.target);
        }
        sheet.appendix.push(chart_note(&source.chart_text));
        // `sheet_streams` and `book.sheets` are matched by index, which works only if neither has skipped a sheet.
        if sheet_streams.len() == book.sheets.len() {
            mark_hidden_cells(&mut sheet, sheet_streams[index]);
        }
        blocks.push(sheet.into_markdown());
    }
    blocks.push(chart_note(book.chart_text()));
    blocks.extend(book.notices().iter().cloned());
    Ok(markdown::join(blocks))
}

fn chart_note(labels: &[String]) -> String {
    markdown::enclose("[Labels of charts: ", &labels.join("; "), "]")
}

/// The type and data of each record, up to the first `EOF`.
fn records(mut stream: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    let records = std::iter::from_fn(move || {
        let header = stream.split_off(..4)?;
        Some((
            read_u16(header, 0),
            stream.split_off(..usize::from(read_u16(header, 2)))?,
        ))
    });
    records.take_while(|(kind, _)| *kind != EOF)
}

fn read_u16(data: &[u8], offset: usize) -> u16 {
    data.get(offset..)
        .and_then(<[u8]>::first_chunk)
        .map_or(0, |bytes| u16::from_le_bytes(*bytes))
}

/// The number format of each cell style.
fn number_formats(stream: &[u8]) -> Vec<NumberFormat> {
    let records_of_kind = |wanted| {
        records(stream)
            .filter(move |(kind, _)| *kind == wanted)
            .map(|(_, data)| data)
    };
    let is_biff8 = records_of_kind(BOF).any(|data| read_u16(data, 0) == BIFF8);
    let is_1904 = records_of_kind(DATE_1904).any(|data| read_u16(data, 0) == 1);
    let read_format_code = |data: &[u8]| {
        // In BIFF8 the text follows a byte of flags, whose lowest bit means UTF-16. Earlier versions have no such byte.
        let (encoding, start) = match data.get(4) {
            Some(flags) if is_biff8 && flags & 1 == 1 => (UTF_16LE, 5),
            _ => (WINDOWS_1252, if is_biff8 { 5 } else { 3 }),
        };
        encoding
            .decode_without_bom_handling(data.get(start..).unwrap_or_default())
            .0
            .into_owned()
    };
    let codes: HashMap<_, _> = records_of_kind(FORMAT)
        .map(|data| (read_u16(data, 0), read_format_code(data)))
        .collect();
    let ids = records_of_kind(XF).map(|data| read_u16(data, 2));
    ids.map(|id| NumberFormat::new(id.into(), codes.get(&id).map(String::as_str), is_1904))
        .collect()
}

fn mark_hidden_cells(sheet: &mut Sheet, stream: &[u8]) {
    for (kind, data) in records(stream) {
        match kind {
            ROW => {
                let is_hidden = read_u16(data, 12) & 0x20 != 0;
                if is_hidden {
                    sheet.hidden_rows.insert(u32::from(read_u16(data, 0)));
                }
            }
            COL_INFO => {
                let is_hidden = read_u16(data, 8) & 1 != 0;
                if is_hidden {
                    let first_column = u32::from(read_u16(data, 0));
                    let last_column = u32::from(read_u16(data, 2));
                    sheet.hidden_columns.push(first_column..=last_column);
                }
            }
            _ => {}
        }
    }
}

#[test]
fn formats_and_hidden_cells_come_from_the_records() {
    let record = |kind: u16, data: &[u8]| [&kind.to_le_bytes(), &(data.len() as u16).to_le_bytes(), data].concat();
    let stream = [
        record(BOF, &BIFF8.to_le_bytes()),
        // The workbook defines the number format 0xA4. The second style uses 31, a built-in date format.
        record(FORMAT, b"\xA4\x00\x08\x00\x000;[Red]0"),
        record(XF, &[0, 0, 0xA4, 0]),
        record(XF, &[0, 0, 31, 0]),
        record(ROW, &[7, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0x20, 1]),
        record(COL_INFO, &[2, 0, 3, 0, 0, 0, 0, 0, 1, 0]),
    ]
    .concat();
    let formats = number_formats(&stream);
    assert_eq!(
        [formats[0].format(-480.0).text, formats[1].format(46085.0).text],
        ["-480", "2026-03-04"]
    );

    let mut sheet = Sheet::default();
    mark_hidden_cells(&mut sheet, &stream);
    assert!(sheet.hidden_rows.contains(&7));
    assert_eq!(sheet.hidden_columns, [2..=3]);
}

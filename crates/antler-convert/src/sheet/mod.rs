//! Writes each sheet of a workbook as a table, with notes on what a table cannot show.

mod number;
mod xls;
mod xlsx;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use office_oxide::xlsx::CellRef;

pub(crate) use self::number::NumberFormat;
pub(crate) use self::xls::read as read_xls;
pub(crate) use self::xlsx::read as read_xlsx;
use crate::markdown;

/// The contents of one worksheet. Rows and columns count from 0.
#[derive(Default)]
struct Sheet {
    name: String,
    is_hidden: bool,
    /// The text of each non-empty cell, by row and then by column.
    rows: BTreeMap<u32, BTreeMap<u32, String>>,
    hidden_rows: BTreeSet<u32>,
    hidden_columns: Vec<RangeInclusive<u32>>,
    has_rounded_numbers: bool,
    shows_formulas: bool,
    /// The blocks that follow the table, such as comments, charts and text boxes.
    appendix: Vec<String>,
}

impl Sheet {
    fn set(&mut self, row: u32, column: u32, text: String) {
        if !text.trim().is_empty() {
            self.rows.entry(row).or_default().insert(column, text);
        }
    }

    fn format_number(&mut self, value: f64, format: &NumberFormat) -> String {
        let formatted = format.format(value);
        self.has_rounded_numbers |= formatted.is_rounded;
        formatted.text
    }

    fn link(&mut self, row: u32, column: u32, target: &str) {
        if let Some(text) = self.rows.get_mut(&row).and_then(|cells| cells.get_mut(&column)) {
            *text = markdown::link(text, target);
        }
    }

    fn comment(&mut self, row: u32, column: u32, author: Option<&str>, text: &str) {
        let mut subject = format!("{}{}", CellRef::col_name(column), u64::from(row) + 1);
        if let Some(content) = self.rows.get(&row).and_then(|cells| cells.get(&column)) {
            subject += &format!(" \"{}\"", markdown::single_line(content));
        }
        self.appendix.push(markdown::comment(Some(&subject), author, text));
    }

    fn into_markdown(mut self) -> String {
        let columns: BTreeSet<u32> = self.rows.values().flat_map(|cells| cells.keys().copied()).collect();
        let is_hidden_column = |column: &&u32| self.hidden_columns.iter().any(|range| range.contains(column));
        let hidden_columns: Vec<_> = columns
            .iter()
            .filter(is_hidden_column)
            .map(|&column| CellRef::col_name(column))
            .collect();
        // Empty rows and columns are left out, so a cell reference such as `B7` can be followed only if the rows and
        // columns are labelled.
        let has_labels = self.shows_formulas || !hidden_columns.is_empty();

        let mut blocks = vec![format!(
            "## {}{}",
            self.name,
            if self.is_hidden { " (hidden sheet)" } else { "" }
        )];
        if !hidden_columns.is_empty() {
            blocks.push(format!(
                "[Columns that are hidden in Excel, but included: {}]",
                hidden_columns.join(", ")
            ));
        }
        if self.shows_formulas {
            blocks.push("[Formulas are shown where the file does not store their results.]".to_owned());
        }
        if self.has_rounded_numbers {
            blocks.push("[Numbers are rounded as the sheet shows them.]".to_owned());
        }

        let mut table = Vec::new();
        if has_labels {
            let letters = columns.iter().map(|&column| CellRef::col_name(column));
            table.push([String::new()].into_iter().chain(letters).collect());
        }
        for (row, cells) in &mut self.rows {
            let mut texts = Vec::with_capacity(columns.len() + 2);
            if has_labels {
                texts.push(format!("Row {}", u64::from(*row) + 1));
            }
            texts.extend(columns.iter().map(|column| cells.remove(column).unwrap_or_default()));
            if self.hidden_rows.contains(row) {
                texts.push("[hidden or filtered row]".to_owned());
            }
            table.push(texts);
        }
        blocks.push(markdown::table(&table));
        markdown::join(blocks.into_iter().chain(self.appendix))
    }
}

//! Writes the rows of a page as headings, paragraphs and tables. Each line of the page stays a line.

use unicode_bidi::{Level, ParagraphBidiInfo};

use super::columns::{self, Row};
use super::spans::{Span, is_right_to_left};
use crate::markdown;

/// Baselines at least this far apart, in ems, belong to different paragraphs.
const PARAGRAPH_GAP: f64 = 1.7;
/// A table ends where two baselines are further apart than this, in ems.
const TABLE_GAP: f64 = 3.5;
/// The maximum number of consecutive single-span rows within a table, such as the continuation of a wrapped cell.
const MAX_WRAPPED_ROWS: usize = 3;
/// The minimum font size of a heading, as a multiple of the page's median font size.
const MIN_HEADING_SCALE: f64 = 1.25;

pub(super) fn to_markdown(spans: Vec<Span>) -> String {
    let body_size = median_size(&spans);
    let mut blocks = Vec::new();
    for region in columns::regions(spans) {
        let rows: Vec<_> = region.into_iter().map(merge_into_cells).collect();
        let mut remaining_rows = &rows[..];
        let mut previous_line: Option<&Span> = None;
        while let Some(row) = remaining_rows.first() {
            let table_rows = table_length(remaining_rows);
            if table_rows > 1 {
                blocks.push(table(&remaining_rows[..table_rows]));
                previous_line = None;
                remaining_rows = &remaining_rows[table_rows..];
                continue;
            }
            let line = reading_order(&row.iter().map(|span| span.text.as_str()).collect::<Vec<_>>().join("  "));
            let continues_paragraph = previous_line.is_some_and(|previous_line| {
                row[0].baseline - previous_line.baseline < PARAGRAPH_GAP * previous_line.size
            });
            let is_heading = matches!(&row[..], [span] if span.size >= MIN_HEADING_SCALE * body_size);
            match blocks.last_mut() {
                _ if is_heading => blocks.push(format!("## {line}")),
                Some(paragraph) if continues_paragraph => *paragraph += &format!("\n{line}"),
                _ => blocks.push(line),
            }
            previous_line = if is_heading { None } else { row.first() };
            remaining_rows = &remaining_rows[1..];
        }
    }
    markdown::join(blocks)
}

/// The median font size over all characters.
fn median_size(spans: &[Span]) -> f64 {
    let mut sizes: Vec<_> = spans
        .iter()
        .flat_map(|span| span.text.chars().map(|_| span.size))
        .collect();
    sizes.sort_by(f64::total_cmp);
    sizes.get(sizes.len() / 2).copied().unwrap_or_default()
}

/// Merges the spans of a row that belong together: those that nearly touch, and a list item with its bullet.
fn merge_into_cells(mut row: Row) -> Row {
    row.dedup_by(|next, span| span.try_merge(next));
    if let [marker, item] = &mut row[..]
        && is_list_marker(&marker.text)
    {
        marker.text += &format!(" {}", item.text);
        marker.right = item.right;
        row.pop();
    }
    row
}

fn is_list_marker(text: &str) -> bool {
    match text.chars().count() {
        // Only a non-ASCII symbol counts as a bullet. An ASCII one, such as `-` or `$`, is more likely a table cell.
        1 => !text.starts_with(|character: char| character.is_alphanumeric() || character.is_ascii()),
        2..=4 => text.ends_with(['.', ')']) && text.chars().filter(char::is_ascii_alphabetic).count() <= 1,
        _ => false,
    }
}

/// How many of the first rows form a table.
fn table_length(rows: &[Row]) -> usize {
    let Some([first, .., last]) = rows.first().map(Vec::as_slice) else {
        return 0;
    };
    let mut length = 1;
    for (index, [above, row]) in (1..).zip(rows.array_windows()) {
        let is_far = row[0].baseline - above[0].baseline > TABLE_GAP * row[0].size;
        let is_prose = row.len() == 1 && row[0].width() > 0.7 * (last.right - first.left);
        if is_far || is_prose || index - length > MAX_WRAPPED_ROWS {
            break;
        }
        if row.len() > 1 {
            length = index + 1;
        }
    }
    length
}

fn table(rows: &[Row]) -> String {
    let overlap = |span: &Span, &(left, right): &(f64, f64)| span.right.min(right) - span.left.max(left);

    // The rows with the most cells define the columns. A span that crosses several columns, such as a shared header,
    // does not widen any.
    let mut columns: Vec<(f64, f64)> = Vec::new();
    let mut fullest_first: Vec<_> = rows.iter().collect();
    fullest_first.sort_by_key(|row| std::cmp::Reverse(row.len()));
    for span in fullest_first.into_iter().flatten() {
        let mut crossed = columns.iter_mut().filter(|column| overlap(span, column) > 0.0);
        match (crossed.next(), crossed.next()) {
            (None, _) => columns.push((span.left, span.right)),
            (Some((left, right)), None) => {
                *left = left.min(span.left);
                *right = right.max(span.right);
            }
            _ => {}
        }
    }
    columns.sort_by(|a, b| a.0.total_cmp(&b.0));

    let texts = rows.iter().map(|row| {
        let mut cells = vec![String::new(); columns.len()];
        for span in row {
            let column = columns.iter().position(|column| overlap(span, column) > 0.0);
            // A span that overlaps no column goes in the nearest column on its left, or else in the first column.
            let column = column.unwrap_or_else(|| columns.partition_point(|&(left, _)| left <= span.left).max(1) - 1);
            cells[column] += &format!("  {}", span.text);
        }
        cells.iter().map(|cell| reading_order(cell)).collect()
    });
    markdown::table(&texts.collect::<Vec<_>>())
}

/// Reorders Arabic and Hebrew text from visual order into logical (reading) order.
fn reading_order(text: &str) -> String {
    if !is_right_to_left(text) {
        return text.to_owned();
    }
    let (right_to_left, others) = text.split(' ').partition::<Vec<_>, _>(|word| is_right_to_left(word));
    let level = if right_to_left.len() >= others.len() {
        Level::rtl()
    } else {
        Level::ltr()
    };
    ParagraphBidiInfo::new(text, Some(level))
        .reorder_line(0..text.len())
        .into_owned()
}

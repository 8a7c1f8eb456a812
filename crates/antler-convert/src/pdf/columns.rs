//! Groups spans into rows, and puts the rows in reading order.
//!
//! Columns of prose are read one after the other, but the columns of a table are read across. Both look like a vertical
//! gap between spans. When in doubt the gap is treated as part of a table, because a number that is separated from its
//! row loses its meaning.

use std::collections::BTreeMap;
use std::ops::Range;

use super::spans::Span;

/// Spans on about the same baseline, from left to right.
pub(super) type Row = Vec<Span>;

/// The maximum distance, in ems, between a span's baseline and the baseline of its row.
const ROW_TOLERANCE: f64 = 0.45;
const MIN_COLUMN_ROWS: usize = 3;
/// The minimum width, in ems, at which a span counts as a line of prose.
const MIN_PROSE_WIDTH: f64 = 10.0;
/// Limits the recursion on a page such as a map, which has thousands of scattered labels.
const MAX_DEPTH: usize = 8;

/// The regions of a page, each with its rows from top to bottom.
pub(super) fn regions(spans: Vec<Span>) -> Vec<Vec<Row>> {
    split_into_regions(group_into_rows(spans), 0)
}

fn group_into_rows(mut spans: Vec<Span>) -> Vec<Row> {
    spans.sort_by(|a, b| a.baseline.total_cmp(&b.baseline));
    let mut rows: Vec<Row> = Vec::new();
    for span in spans {
        // The font size is capped at 1.6 times the row's, so that a large heading does not join a row of small text.
        match rows.last_mut() {
            Some(row) if span.baseline - row[0].baseline <= ROW_TOLERANCE * span.size.min(row[0].size * 1.6) => {
                row.push(span);
            }
            _ => rows.push(vec![span]),
        }
    }
    rows.iter_mut()
        .for_each(|row| row.sort_by(|a, b| a.left.total_cmp(&b.left)));
    rows
}

/// Splits `rows` at their longest gutter into the rows above it, the two columns and the rows below it. Each of these
/// parts is then split in the same way.
fn split_into_regions(mut rows: Vec<Row>, depth: usize) -> Vec<Vec<Row>> {
    let gutter = if depth < MAX_DEPTH { longest_gutter(&rows) } else { None };
    let Some((x, range)) = gutter else { return vec![rows] };
    let below = rows.split_off(range.end);
    let (left, right) = rows
        .drain(range.start..)
        .flatten()
        .partition::<Vec<_>, _>(|span| span.left < x);
    let above = rows;
    let mut columns = [left, right];
    // The columns are ordered by when they are drawn, not by position, so that right-to-left text works too.
    columns.sort_by_key(|spans| spans.get(spans.len() / 2).map(|span| span.order));
    let [first, second] = columns.map(group_into_rows);
    [above, first, second, below]
        .into_iter()
        .flat_map(|part| split_into_regions(part, depth + 1))
        .collect()
}

/// The x position and the range of rows of the longest gutter: a vertical gap between two columns of text.
fn longest_gutter(rows: &[Row]) -> Option<(f64, Range<usize>)> {
    // A gutter is sought just left of where several spans start. Left edges are counted in intervals of 2 points.
    let mut left_edges: BTreeMap<i64, usize> = BTreeMap::new();
    for span in rows.iter().flatten() {
        *left_edges.entry((span.left / 2.0).floor() as i64).or_default() += 1;
    }
    let mut longest: Option<(f64, Range<usize>)> = None;
    for (edge, _) in left_edges.into_iter().filter(|&(_, count)| count >= MIN_COLUMN_ROWS) {
        let x = edge as f64 * 2.0 - 2.0;
        let mut start = 0;
        // A band is a series of consecutive rows in which no span crosses `x`.
        for band in rows.split(|row| row.iter().any(|span| span.left < x && x < span.right)) {
            if band.len() > longest.as_ref().map_or(0, |(_, range)| range.len()) && separates_columns(band, x) {
                longest = Some((x, start..start + band.len()));
            }
            start += band.len() + 1;
        }
    }
    longest
}

/// Whether the gap at `x` separates columns of prose rather than of a table. No span of `band` crosses `x`.
fn separates_columns(band: &[Row], x: f64) -> bool {
    let has_left = |row: &&Row| row.first().is_some_and(|span| span.left < x);
    let has_right = |row: &&Row| row.last().is_some_and(|span| span.left >= x);
    let left_rows = band.iter().filter(has_left).count();
    let right_rows = band.iter().filter(has_right).count();
    let shorter_side_rows = left_rows.min(right_rows);
    if shorter_side_rows < MIN_COLUMN_ROWS {
        return false;
    }

    let mut spans: Vec<_> = band.iter().flatten().collect();
    spans.sort_by_key(|span| span.order);
    let changes_of_side = spans
        .array_windows()
        .filter(|[a, b]| (a.left < x) != (b.left < x))
        .count();
    let (left, right) = spans.iter().partition::<Vec<&Span>, _>(|span| span.left < x);
    // If the drawing order keeps crossing the gap, this is probably a table, since most programs draw tables row by
    // row. A few programs draw columns of prose that way too, so both sides are checked for running text.
    if changes_of_side > 1 + shorter_side_rows / 6 {
        let upward_moves = spans
            .array_windows()
            .filter(|[a, b]| a.baseline - b.baseline > a.size)
            .count();
        let is_drawn_line_by_line = upward_moves * 10 <= shorter_side_rows;
        return is_drawn_line_by_line && is_running_text(&left) && is_running_text(&right);
    }

    let shares_baseline = |row: &&Row| {
        let (left, right) = row.split_at(row.partition_point(|span| span.left < x));
        left.last()
            .zip(right.first())
            .is_some_and(|(a, b)| (a.baseline - b.baseline).abs() < 0.2 * a.size)
    };
    let is_most_rows = |count: usize| count * 3 >= shorter_side_rows * 2;
    // Unless both sides are prose, the band counts as a table if most rows continue across the gap. If one side is
    // prose, a row continues only if the spans on both sides of the gap share a baseline.
    match (is_prose(&left), is_prose(&right)) {
        (true, true) => true,
        (false, false) => !is_most_rows(band.iter().filter(has_left).filter(has_right).count()),
        _ => !is_most_rows(band.iter().filter(shares_baseline).count()),
    }
}

/// Whether at least three fifths of `spans` are as wide as a line of prose.
fn is_prose(spans: &[&Span]) -> bool {
    let wide_spans = spans
        .iter()
        .filter(|span| span.width() >= MIN_PROSE_WIDTH * span.size)
        .count();
    wide_spans * 5 >= spans.len() * 3
}

/// Whether `spans` are prose whose sentences continue from line to line, with almost no standalone numbers.
fn is_running_text(spans: &[&Span]) -> bool {
    let continuations = spans
        .iter()
        .filter(|span| span.text.starts_with(char::is_lowercase))
        .count();
    let numbers = spans
        .iter()
        .filter(|span| span.text.contains(char::is_numeric) && span.width() < 6.0 * span.size);
    is_prose(spans) && continuations * 3 >= spans.len() && numbers.count() * 20 <= spans.len()
}

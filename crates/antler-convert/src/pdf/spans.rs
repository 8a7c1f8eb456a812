//! Joins glyphs into spans: pieces of text on one baseline, without a wide gap.
//!
//! Thresholds are in ems, that is, multiples of the font size.

use std::collections::{BTreeMap, HashMap};

use hayro_interpret::kurbo::{Point, Vec2};
use unicode_bidi::{BidiClass, bidi_class};

use super::glyphs::{Glyph, is_ideographic};
use crate::markdown::OpenTag;

/// A gap between two glyphs that is wider than this counts as a space.
const WORD_GAP: f64 = 0.13;
/// A gap wider than this separates two cells or columns. `CELL_GAP_WITH_SPACE` applies instead if the gap contains a
/// space character and is not between two numbers.
const CELL_GAP: f64 = 0.9;
const CELL_GAP_WITH_SPACE: f64 = 1.5;
/// How far a glyph, such as an accent, may overlap the previous glyph.
const MAX_OVERLAP: f64 = 0.7;
/// A baseline shift larger than this starts a superscript, a subscript or a new span.
const BASELINE_TOLERANCE: f64 = 0.12;
/// An identical glyph within this distance is an overprint, which simulates bold text or a shadow.
const OVERPRINT_DISTANCE: f64 = 0.1;

/// A piece of text on one baseline. Its coordinates are rotated so that text runs along x and lines advance along y.
pub(super) struct Span {
    /// The text in visual order, from left to right.
    pub(super) text: String,
    pub(super) left: f64,
    pub(super) right: f64,
    pub(super) baseline: f64,
    pub(super) size: f64,
    /// The span's position in the order of drawing.
    pub(super) order: usize,
    /// The HTML tag of the superscript or subscript that the text ends in.
    open_tag: OpenTag,
    ends_in_space: bool,
}

/// Builds the spans and groups them by text direction. The direction with the most text comes first.
pub(super) fn by_direction(glyphs: &[Glyph]) -> Vec<Vec<Span>> {
    let mut directions: BTreeMap<i32, Vec<Span>> = BTreeMap::new();
    for (order, glyph) in without_overprint(glyphs).enumerate() {
        // The angle is rounded to 10 degrees, because each line of a scan is skewed by a slightly different amount.
        let degrees = (glyph.direction.angle().to_degrees() / 10.0).round() as i32 * 10;
        let along = Vec2::from_angle(f64::from(degrees).to_radians());
        let position = Point::new(along.dot(glyph.origin.to_vec2()), along.cross(glyph.origin.to_vec2()));
        let spans = directions.entry(degrees.rem_euclid(360)).or_default();
        if glyph.text == " " {
            if let Some(span) = spans.last_mut() {
                // A space counts only if it extends past the end of the span, because some programs draw spaces that
                // overlap the text.
                span.ends_in_space |= position.x + glyph.advance > span.right;
            }
        } else if !spans.last_mut().is_some_and(|span| span.try_extend(glyph, position)) {
            spans.push(Span::new(glyph, position, order));
        }
    }
    let mut directions: Vec<_> = directions.into_values().collect();
    for spans in &mut directions {
        for span in spans.iter_mut() {
            span.open_tag.switch(None, &mut span.text);
        }
        spans.retain(|span| !span.text.trim().is_empty());
    }
    directions.sort_by_key(|spans| std::cmp::Reverse(spans.iter().map(|span| span.text.len()).sum::<usize>()));
    directions
}

/// Filters out text that is drawn again in the same place. Where two different texts overlap, some of their glyphs
/// coincide by chance, so only whole glyph runs are removed. A run of a single glyph is removed only if it repeats the
/// glyph just before it, or is next to another repeated glyph. A glyph that is drawn three times or more is always
/// deduplicated, regardless of its run.
fn without_overprint(glyphs: &[Glyph]) -> impl Iterator<Item = &Glyph> {
    let earlier_copies = earlier_copies(glyphs);
    let mut first_drawn: Vec<usize> = Vec::with_capacity(glyphs.len());
    let mut times_drawn = vec![0_usize; glyphs.len()];
    for (index, earlier_copy) in earlier_copies.iter().enumerate() {
        let first = earlier_copy.map_or(index, |earlier_copy| first_drawn[earlier_copy]);
        first_drawn.push(first);
        times_drawn[first] += 1;
    }
    let earlier_copy_of = move |index: usize| earlier_copies.get(index).copied().flatten();
    let runs = glyphs.chunk_by(|a, b| a.run_start == b.run_start);
    let new_runs = runs.filter(move |run| {
        let start = run[0].run_start;
        let previous = start.checked_sub(1);
        let repeats_previous = previous.is_some() && earlier_copy_of(start) == previous;
        let has_repeated_neighbour =
            previous.and_then(&earlier_copy_of).is_some() || earlier_copy_of(start + 1).is_some();
        let is_coincidence = run.len() == 1 && !repeats_previous && !has_repeated_neighbour;
        let has_new_glyph = (start..start + run.len()).any(|index| earlier_copy_of(index).is_none());
        is_coincidence || has_new_glyph
    });
    new_runs
        .flat_map(|run| (run[0].run_start..).zip(run))
        .filter(move |&(index, _)| first_drawn[index] == index || times_drawn[first_drawn[index]] < 3)
        .map(|(_, glyph)| glyph)
}

/// For each glyph, returns the index of an earlier glyph with the same text and position, if there is one.
fn earlier_copies(glyphs: &[Glyph]) -> Vec<Option<usize>> {
    // Glyphs are indexed by their text and their cell in a grid, so that only nearby glyphs are compared.
    const GRID: f64 = 8.0;
    let grid_cell = |x: f64| (x / GRID).floor() as i64;
    let mut drawn: HashMap<(&str, i64, i64), Vec<usize>> = HashMap::new();
    let earlier_copies = glyphs.iter().enumerate().map(|(index, glyph)| {
        let radius = (OVERPRINT_DISTANCE * glyph.size)
            .min(glyph.advance / 2.0)
            .clamp(0.0, GRID / 2.0);
        let around = |x: f64| grid_cell(x - radius)..=grid_cell(x + radius);
        let Point { x, y } = glyph.origin;
        let keys = around(x).flat_map(|column| around(y).map(move |row| (glyph.text.as_str(), column, row)));
        let mut nearby = keys
            .filter_map(|key| drawn.get(&key))
            .flat_map(|indices| indices.iter().rev().copied());
        let earlier_copy = nearby.find(|&other| glyphs[other].origin.distance(glyph.origin) <= radius);
        drawn
            .entry((&glyph.text, grid_cell(x), grid_cell(y)))
            .or_default()
            .push(index);
        earlier_copy
    });
    earlier_copies.collect()
}

impl Span {
    fn new(glyph: &Glyph, position: Point, order: usize) -> Self {
        let Point { x: left, y: baseline } = position;
        let text = visual_order(&glyph.text);
        let right = left + glyph.advance;
        Self {
            text,
            left,
            right,
            baseline,
            size: glyph.size,
            order,
            open_tag: OpenTag::default(),
            ends_in_space: false,
        }
    }

    pub(super) fn width(&self) -> f64 {
        self.right - self.left
    }

    /// Appends `glyph` if it continues this span.
    fn try_extend(&mut self, glyph: &Glyph, position: Point) -> bool {
        let gap = (position.x - self.right) / self.size;
        let rise = (self.baseline - position.y) / self.size;
        let is_between_numbers = self.text.ends_with(char::is_numeric) && glyph.text.starts_with(char::is_numeric);
        let max_gap = if self.ends_in_space && !is_between_numbers {
            CELL_GAP_WITH_SPACE
        } else {
            CELL_GAP
        };
        let is_backwards = gap < -MAX_OVERLAP || (is_right_to_left(&glyph.text) && gap < -glyph.advance / self.size);
        if is_backwards || gap > max_gap || rise.abs() > 0.7 {
            return false;
        }
        let is_smaller = glyph.size < 0.92 * self.size;
        // A subscript sits only a little lower than its base, so for a small glyph a small shift is enough.
        let tolerance = if glyph.size < 0.75 * self.size {
            BASELINE_TOLERANCE / 3.0
        } else {
            BASELINE_TOLERANCE
        };
        let tag = match rise {
            _ if rise.abs() <= tolerance => None,
            _ if !is_smaller || gap > 0.5 => return false,
            0.0.. => Some("sup"),
            _ => Some("sub"),
        };
        // The span takes on the font size of a glyph on its baseline: always if the glyph is larger, but only after a
        // word gap if it is smaller.
        if tag.is_none() && is_smaller && gap > WORD_GAP {
            self.size = glyph.size;
        }
        if tag.is_none() {
            self.open_tag.switch(None, &mut self.text);
            self.baseline = position.y;
            self.size = self.size.max(glyph.size);
        }
        let needs_space = if self.ends_in_space {
            gap > 0.03
        } else {
            gap > word_gap(&self.text, &glyph.text)
        };
        if needs_space && !glyph.text.is_empty() {
            self.text.push(' ');
        }
        self.open_tag.switch(tag, &mut self.text);
        self.text += &visual_order(&glyph.text);
        self.right = self.right.max(position.x + glyph.advance);
        self.ends_in_space = false;
        true
    }

    /// Appends `next`, which is to the right in the same row, if it is too close to be another cell.
    pub(super) fn try_merge(&mut self, next: &Self) -> bool {
        let size = self.size.max(next.size);
        let gap = (next.left - self.right) / size;
        if gap > CELL_GAP / 2.0 {
            return false;
        }
        let shares_baseline = (self.baseline - next.baseline).abs() / size <= BASELINE_TOLERANCE;
        if !shares_baseline || gap < -0.3 || gap > word_gap(&self.text, &next.text) {
            self.text.push(' ');
        }
        self.text += &next.text;
        self.right = self.right.max(next.right);
        self.size = size;
        true
    }
}

/// The minimum gap that counts as a space. It is wider for Chinese and Japanese, which have no spaces and are justified
/// by spreading their characters.
fn word_gap(before: &str, after: &str) -> f64 {
    if before.ends_with(is_ideographic) && after.starts_with(is_ideographic) {
        0.5
    } else {
        WORD_GAP
    }
}

pub(super) fn is_right_to_left(text: &str) -> bool {
    !text.is_ascii()
        && text
            .chars()
            .any(|character| matches!(bidi_class(character), BidiClass::R | BidiClass::AL))
}

/// Reverses the text of a right-to-left glyph. A ligature is one glyph with several letters, which the PDF gives in
/// reading order, but a span stores its text from left to right.
fn visual_order(text: &str) -> String {
    if is_right_to_left(text) {
        text.chars().rev().collect()
    } else {
        text.to_owned()
    }
}

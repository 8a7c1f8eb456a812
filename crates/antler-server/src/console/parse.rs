//! Parses the Markdown that models write. It deviates from CommonMark where that would drop characters that were meant
//! literally.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::formulas::{self, Formula};

const EXTENSIONS: Options = Options::ENABLE_TABLES
    .union(Options::ENABLE_STRIKETHROUGH)
    .union(Options::ENABLE_TASKLISTS)
    .union(Options::ENABLE_FOOTNOTES);
/// Up to this length, text such as `__init__` is read as an identifier rather than as bold text.
const MAX_IDENTIFIER_BYTES: usize = 40;

pub(super) fn find_formulas(markdown: &str) -> Vec<Formula<'_>> {
    if !formulas::may_have_formulas(markdown) {
        return Vec::new();
    }
    let mut excluded: Vec<Range<usize>> = Vec::new();
    for (event, range) in parser(markdown).into_offset_iter() {
        let is_verbatim = matches!(
            event,
            Event::Code(_)
                | Event::InlineHtml(_)
                | Event::Start(Tag::CodeBlock(_) | Tag::HtmlBlock | Tag::Link { .. } | Tag::Image { .. })
        );
        if is_verbatim && excluded.last().is_none_or(|outer| outer.end <= range.start) {
            excluded.push(range);
        }
    }
    formulas::find(markdown, &excluded)
}

/// The events of a text whose formulas are [masked](formulas::mask). Each formula becomes an [`Event::InlineMath`] that
/// holds what `render` returns for its index.
pub(super) fn events<'a>(
    masked: &'a str,
    formulas: &'a [Formula<'_>],
    render: impl Fn(usize) -> String,
) -> impl Iterator<Item = Event<'a>> {
    parser(masked).into_offset_iter().flat_map(move |(event, range)| {
        if let Some(marker) = literal_marker(&event, masked, &range) {
            return vec![Event::Text(marker.into())];
        }
        // `formulas[first..end]` are the formulas that lie within this event.
        let first = formulas.partition_point(|formula| formula.range.start < range.start);
        let end = formulas.partition_point(|formula| formula.range.end <= range.end);
        if !matches!(event, Event::Text(_)) || first >= end {
            return vec![event];
        }
        let mut pieces = Vec::new();
        let mut position = range.start;
        for (index, formula) in (first..).zip(&formulas[first..end]) {
            pieces.push(Event::Text(masked[position..formula.range.start].into()));
            pieces.push(Event::InlineMath(render(index).into()));
            position = formula.range.end;
        }
        pieces.push(Event::Text(masked[position..range.end].into()));
        pieces
    })
}

/// Returns the offset of the last top-level block that follows a blank line. Appending text cannot change the blocks
/// before it, so a streaming text can be split there and its parts rendered separately, unless it has link or footnote
/// definitions.
pub(super) fn last_block_start(markdown: &str) -> usize {
    let complete_lines = &markdown[..markdown.rfind('\n').map_or(0, |index| index + 1)];
    let mut depth = 0_usize;
    let mut last_start = 0;
    for (event, range) in parser(complete_lines).into_offset_iter() {
        if depth == 0 {
            let before = complete_lines[..range.start].trim_end_matches([' ', '\t']);
            if before.ends_with("\n\n") || before.ends_with("\n\r\n") {
                last_start = before.len();
            }
        }
        match event {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            _ => {}
        }
    }
    last_start
}

fn parser(markdown: &str) -> Parser<'_> {
    let mut extensions = EXTENSIONS;
    if max_padding_cells(markdown) > markdown.len() {
        extensions.remove(Options::ENABLE_TABLES);
    }
    Parser::new_ext(markdown, extensions)
}

/// If `event` starts or ends an emphasis that was meant as literal text, returns its marker. Examples are `2*3*4`,
/// `src/*/a/*/b`, `__init__` and `~5~`.
fn literal_marker<'a>(event: &Event<'_>, text: &'a str, range: &Range<usize>) -> Option<&'a str> {
    let marker_length = match event {
        Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) => 2,
        Event::Start(Tag::Emphasis | Tag::Strikethrough) | Event::End(TagEnd::Emphasis | TagEnd::Strikethrough) => 1,
        _ => return None,
    };
    let source = &text[range.clone()];
    let marker = source.get(..marker_length)?;
    let is_literal = match marker {
        "~" => !source.starts_with("~~"),
        "_" => false,
        "__" => source.len() <= MAX_IDENTIFIER_BYTES && source.chars().all(|c| c.is_ascii_lowercase() || c == '_'),
        _ => {
            // Asterisks are literal if they are between operands or path segments. Adjacent asterisks are skipped,
            // because markers can be nested, as in `2***3***4`.
            let before = text[..range.start].chars().rev().take(3).find(|&c| c != '*');
            let inside = source.chars().take(4).find(|&c| c != '*');
            before.is_some_and(|c| c.is_ascii_alphanumeric() || ")]/".contains(c))
                && inside.is_some_and(|c| c.is_ascii_alphanumeric() || "(/.".contains(c))
        }
    };
    is_literal.then_some(marker)
}

/// An upper bound on the empty cells that the parser adds to pad short table rows. They grow with rows times columns,
/// so a few kilobytes of text could otherwise take hundreds of megabytes.
fn max_padding_cells(markdown: &str) -> usize {
    let is_delimiter_character = |character: char| character.is_whitespace() || "|-:>".contains(character);
    let mut header_pipes = 0;
    let mut padding: usize = 0;
    for line in markdown.lines().flat_map(|line| line.split('\r')) {
        let pipes = line.matches('|').count();
        if line.trim_matches([' ', '\t']).is_empty() {
            // A blank line ends a table.
            header_pipes = 0;
        } else if line.chars().all(is_delimiter_character) {
            header_pipes = header_pipes.max(pipes);
        }
        padding = padding.saturating_add(header_pipes.saturating_sub(pipes));
    }
    padding
}

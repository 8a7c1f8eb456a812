//! Writes a parsed Word or PowerPoint document as Markdown.

use std::collections::HashSet;

use office_oxide::DocumentFormat;
use office_oxide::ir::{
    DocumentIR, Element, InlineContent, List, Note, Section, SectionBreakType, Table, TextSpan, VerticalAlign,
};

use crate::markdown::{self, enclose};

/// The title of the section that `office_oxide` adds after the last slide, for the text of the slide masters.
const MASTER_SECTION: &str = "Slide Master";
const PAGE_BREAK: &str = "[Page break]";
/// Word's limit is 63 columns, so a wider cell means that the file is damaged.
const MAX_COLUMN_SPAN: u32 = 64;

pub(super) fn document(document: &DocumentIR) -> String {
    let blocks = match document.metadata.format {
        DocumentFormat::Pptx | DocumentFormat::Ppt => (1..).zip(&document.sections).map(slide).collect(),
        _ => sections(&document.sections),
    };
    let mut notes: Vec<_> = document
        .metadata
        .warnings
        .iter()
        .map(|warning| format!("[Warning: {warning}]"))
        .collect();
    let mut elements = document.sections.iter().flat_map(|section| &section.elements);
    if document.metadata.format == DocumentFormat::Doc
        && elements.any(|element| matches!(element, Element::List(list) if list.ordered))
    {
        notes.push(
            "[The items of each list are counted anew in this copy. Word may show other numbers or letters.]"
                .to_owned(),
        );
    }
    if document.metadata.text_truncated {
        notes.push("[Part of this document could not be read, so this copy is incomplete.]".to_owned());
    }
    let text = markdown::join(blocks.into_iter().chain(notes));
    // Word splits text into runs at arbitrary points, and each run has its own tags, so adjacent ones are merged.
    ["sup", "sub", "ins", "del", "hidden"]
        .iter()
        .fold(text, |text, tag| text.replace(&format!("</{tag}><{tag}>"), ""))
}

fn slide((number, slide): (usize, &Section)) -> String {
    let heading = match (slide.title.as_deref(), slide.hidden) {
        (Some(MASTER_SECTION), _) => "# Text of the slide masters".to_owned(),
        (_, true) => format!("# Slide {number} (hidden)"),
        (_, false) => format!("# Slide {number}"),
    };
    let notes = slide
        .speaker_notes
        .as_deref()
        .map(|notes| labelled("Speaker notes", notes));
    markdown::join([heading, blocks(&slide.elements)].into_iter().chain(notes))
}

fn sections(sections: &[Section]) -> Vec<String> {
    // A section inherits the previous section's headers and footers, so duplicates are skipped.
    let mut written = HashSet::new();
    let mut output = Vec::new();
    for (index, section) in sections.iter().enumerate() {
        if index > 0 && section.break_type != SectionBreakType::Continuous {
            output.push(PAGE_BREAK.to_owned());
        }
        let headers = [&section.first_page_header, &section.header, &section.even_page_header];
        let footers = [&section.first_page_footer, &section.footer, &section.even_page_footer];
        let headers = headers
            .into_iter()
            .flatten()
            .map(|header| labelled("Header", &header.content));
        let footers = footers
            .into_iter()
            .flatten()
            .map(|footer| labelled("Footer", &footer.content));
        output.extend(headers.filter(|header| written.insert(header.clone())));
        output.push(blocks(&section.elements));
        output.extend(footers.filter(|footer| written.insert(footer.clone())));
    }
    output
}

fn labelled(label: &str, content: &[Element]) -> String {
    enclose(&format!("[{label}: "), &blocks(content), "]")
}

fn blocks(elements: &[Element]) -> String {
    let mut blocks = Vec::new();
    for element in elements {
        let starts_page = match element {
            Element::Heading(heading) => heading.page_break_before,
            Element::Paragraph(paragraph) => paragraph.page_break_before,
            _ => false,
        };
        if starts_page {
            blocks.push(PAGE_BREAK.to_owned());
        }
        blocks.push(block(element));
    }
    markdown::join(blocks)
}

fn block(element: &Element) -> String {
    match element {
        Element::Heading(heading) => {
            let marks = format!("{} ", "#".repeat(heading.clamped_level().into()));
            enclose(
                &marks,
                &markdown::single_line(&inlines(&heading.content, Emphasis::Omit)),
                "",
            )
        }
        Element::Paragraph(paragraph) => inlines(&paragraph.content, Emphasis::Mark),
        Element::Table(content) => table(content),
        Element::List(content) => list(content),
        Element::TextBox(text_box) => blocks(&text_box.content),
        Element::CodeBlock(code) => format!("```\n{}\n```", code.content),
        Element::Image(image) if !image.decorative => markdown::picture(image.alt_text.as_deref()),
        Element::Footnote(footnote) => note("", footnote),
        Element::Endnote(endnote) => note("end-", endnote),
        Element::PageBreak => PAGE_BREAK.to_owned(),
        Element::ThematicBreak => "---".to_owned(),
        _ => String::new(),
    }
}

/// Renders a footnote, an endnote or a comment. `office_oxide` represents comments as endnotes. `prefix` starts the
/// note's label, so that an endnote and a footnote with the same id get different labels.
fn note(prefix: &str, note: &Note) -> String {
    let text = blocks(&note.content);
    let has_comment_marker = || {
        note.marker
            .as_ref()
            .is_some_and(|marker| marker.to_lowercase().starts_with("comment"))
    };
    if note.author.is_some() || has_comment_marker() {
        format!(
            "[^comment-{}]: {}",
            note.id,
            markdown::comment(None, note.author.as_deref(), &text)
        )
    } else {
        enclose(&format!("[^{prefix}{}]: ", note.id), text.trim(), "")
    }
}

fn list(list: &List) -> String {
    let mut text = String::new();
    for (number, item) in (u64::from(list.start_number.unwrap_or(1))..).zip(&list.items) {
        let marker = if list.ordered {
            format!("{number}{}", list.ordered_delimiter())
        } else {
            "-".to_owned()
        };
        let content = blocks(&item.content) + &item.nested.as_ref().map(self::list).unwrap_or_default();
        text += &format!("{marker} {}\n", content.trim_end().replace('\n', "\n  "));
    }
    text
}

fn table(table: &Table) -> String {
    // For each column, the first row that no merged cell from above covers.
    let mut free_from: Vec<usize> = Vec::new();
    let mut rows = Vec::new();
    for (index, row) in table.rows.iter().enumerate() {
        let mut cells = Vec::new();
        for cell in &row.cells {
            while free_from.get(cells.len()).is_some_and(|&free| free > index) {
                cells.push(String::new());
            }
            let columns = cells.len()..cells.len() + cell.col_span.clamp(1, MAX_COLUMN_SPAN) as usize;
            cells.push(blocks(&cell.content));
            cells.resize(columns.end, String::new());
            free_from.resize(free_from.len().max(columns.end), 0);
            free_from[columns].fill(index + cell.row_span as usize);
        }
        rows.push(cells);
    }
    markdown::join([table.caption.clone().unwrap_or_default(), markdown::table(&rows)])
}

/// Whether bold and italic text gets Markdown's `**` and `*`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Emphasis {
    Mark,
    Omit,
}

fn inlines(content: &[InlineContent], emphasis: Emphasis) -> String {
    let groups: Vec<_> = content
        .chunk_by(|a, b| span(a).zip(span(b)).is_some_and(|(a, b)| has_same_style(a, b)))
        .collect();
    let texts: Vec<String> = groups
        .iter()
        .map(|group| group.iter().map(plain_text).collect())
        .collect();
    // `splits_word` says whether the group at `index` starts inside a word or a number. Emphasis markers there would
    // stop a text search from finding that word.
    let splits_word = |index: usize| {
        let can_be_inside_word = |character: char| character.is_alphanumeric() || ".,-".contains(character);
        let after = texts.get(index).map_or("", |text| text.trim_start_matches(['.', ',']));
        index > 0 && texts[index - 1].ends_with(can_be_inside_word) && after.starts_with(char::is_alphanumeric)
    };
    let styled_texts = groups
        .iter()
        .zip(&texts)
        .enumerate()
        .map(|(index, (group, text))| match span(&group[0]) {
            Some(style) => {
                let with_emphasis = emphasis == Emphasis::Mark && !splits_word(index) && !splits_word(index + 1);
                styled(text, style, with_emphasis)
            }
            None => text.clone(),
        });
    styled_texts.collect()
}

fn span(inline: &InlineContent) -> Option<&TextSpan> {
    if let InlineContent::Text(span) = inline {
        Some(span)
    } else {
        None
    }
}

fn has_same_style(a: &TextSpan, b: &TextSpan) -> bool {
    (a.bold, a.italic, a.strikethrough, &a.vertical_align, &a.hyperlink)
        == (b.bold, b.italic, b.strikethrough, &b.vertical_align, &b.hyperlink)
}

fn plain_text(inline: &InlineContent) -> String {
    match inline {
        InlineContent::Text(span) => span.text.replace('\u{ad}', ""),
        InlineContent::LineBreak => "\n".to_owned(),
        InlineContent::FootnoteRef(reference) => format!("[^{}]", reference.note_id),
        InlineContent::EndnoteRef(reference) => format!("[^end-{}]", reference.note_id),
        InlineContent::CommentRef(anchor) => format!("[^comment-{}]", anchor.comment_id),
        _ => String::new(),
    }
}

fn styled(text: &str, style: &TextSpan, with_emphasis: bool) -> String {
    let mut text = text.to_owned();
    if style.vertical_align == Some(VerticalAlign::Superscript) {
        text = enclose("<sup>", &text, "</sup>");
    }
    if style.vertical_align == Some(VerticalAlign::Subscript) {
        text = enclose("<sub>", &text, "</sub>");
    }
    if style.strikethrough {
        text = enclose("~~", &text, "~~");
    }
    if style.italic && with_emphasis {
        text = enclose("*", &text, "*");
    }
    if style.bold && with_emphasis {
        text = enclose("**", &text, "**");
    }
    match style.hyperlink.as_ref() {
        Some(target) => markdown::link(&text, target),
        None => text,
    }
}

//! Turns some content into ordinary text before `office_oxide` parses it, because that crate would drop it or run it
//! together. This covers list numbers, formulas, tracked changes, the layout of a chart's data, and some less common
//! formatting.

use std::collections::BTreeMap;
use std::io::{Cursor, Read, Write};
use std::ops::Range;

use roxmltree::{Document, Node};
use zip::result::ZipResult;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::chart::Charts;
use super::math;
use super::numbering::Numbering;
use super::xml::{Element, escape};
use crate::{ConversionError, markdown};

/// The minimum baseline shift, in half-points, of a superscript or subscript. Smaller shifts only adjust alignment.
const MIN_SCRIPT_SHIFT: u32 = 6;

pub(super) struct Rewritten {
    pub(super) content: Vec<u8>,
    pub(super) charts: Charts,
}

/// Rewrites a Word or PowerPoint package.
pub(super) fn package(content: &[u8]) -> Result<Rewritten, ConversionError> {
    rewrite_parts(content, |name| name.ends_with(".xml")).map_err(ConversionError::failed)
}

/// Rewrites only the charts of a package.
pub(super) fn charts(content: &[u8]) -> Result<Rewritten, ConversionError> {
    rewrite_parts(content, |name| name.contains("/charts/") && name.ends_with(".xml")).map_err(ConversionError::failed)
}

fn rewrite_parts(content: &[u8], is_wanted: fn(&str) -> bool) -> ZipResult<Rewritten> {
    let mut archive = ZipArchive::new(Cursor::new(content))?;
    // A part that cannot be read or parsed here stays as it is. `office_oxide` then recovers it or reports it.
    let mut texts = BTreeMap::new();
    for index in 0..archive.len() {
        let mut text = String::new();
        if let Ok(mut part) = archive.by_index(index)
            && is_wanted(&part.name()?)
            && part.read_to_string(&mut text).is_ok()
        {
            texts.insert(index, text);
        }
    }
    let parts: BTreeMap<_, _> = texts
        .iter()
        .filter_map(|(&index, text)| Some((index, Document::parse(text).ok()?)))
        .collect();
    // The glossary part is skipped: it has separate styles and numbering, for text that is not displayed.
    let find_root = |name| {
        let shown = parts.iter().filter(|(index, _)| {
            archive
                .name_for_index(**index)
                .is_some_and(|path| path.is_ok_and(|path| !path.contains("glossary/")))
        });
        shown
            .map(|(_, part)| part.root_element())
            .find(|root| root.name() == name)
    };
    let styles = find_root("styles");
    let numbering = find_root("numbering");

    let mut charts = Charts::default();
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    for index in 0..archive.len() {
        let entry = archive.by_index_raw(index)?;
        let Some(part) = parts.get(&index) else {
            writer.raw_copy_file(entry)?;
            continue;
        };
        let mut rewriter = Rewriter {
            numbering: Numbering::new(styles, numbering),
            edits: Vec::new(),
        };
        match charts.extract(part.root_element()) {
            Some(placeholder) => rewriter.replace(part.root_element(), placeholder),
            None => rewriter.visit(part.root_element()),
        }
        writer.start_file(
            entry.name()?,
            SimpleFileOptions::default().compression_method(CompressionMethod::Stored),
        )?;
        writer.write_all(rewriter.apply(part.input_text()).as_bytes())?;
    }
    Ok(Rewritten {
        content: writer.finish()?.into_inner(),
        charts,
    })
}

struct Rewriter<'a> {
    numbering: Numbering<'a>,
    /// Ranges of the part's text that do not overlap, with their replacements.
    edits: Vec<(Range<usize>, String)>,
}

impl<'a> Rewriter<'a> {
    fn visit(&mut self, node: Node<'a, 'a>) {
        let namespace = node.tag_name().namespace().unwrap_or_default();
        let is_word = namespace.contains("wordprocessingml");
        match node.name() {
            "oMath" | "oMathPara" => return self.replace(node, word_run(&format!("${}$", math::to_latex(node)))),
            "m" if namespace.contains("drawing") => {
                let formula: String = node.children().map(math::to_latex).collect();
                return self.replace(node, drawing_run(&format!("${formula}$")));
            }
            // `Fallback` duplicates its sibling's text box for older programs, so its paragraphs must not be numbered a
            // second time.
            "Fallback" if node.prev_siblings().any(|other| has_text_box(other) && other != node) => return,
            "AlternateContent" if namespace.contains("markup-compatibility") => {
                // For a shape with a formula, PowerPoint's fallback is only a picture, so the shape is used instead.
                let has_formula = |choice: &Node<'a, 'a>| choice.attr("Requires") == Some("a14");
                if let Some(choice) = node.child("Choice").filter(has_formula)
                    && let Some(shape) = choice.child("sp")
                {
                    self.edits
                        .push((node.range().start..shape.range().start, String::new()));
                    self.edits.push((shape.range().end..node.range().end, String::new()));
                    return self.visit(shape);
                }
            }
            "p" if is_word => self.insert_list_label(node),
            // `office_oxide` ignores `gridBefore` (a row that starts in a later column), so empty cells are inserted.
            "trPr" if is_word => {
                if let Some(Ok(columns)) = node.property("gridBefore").map(str::parse::<u8>) {
                    self.insert(node.range().end, "<w:tc><w:p/></w:tc>".repeat(columns.into()));
                }
            }
            // `insert_list_label` has written the label as text, so `office_oxide` must not number the paragraph too.
            "numPr" if is_word => return self.replace(node, String::new()),
            "ptab" if is_word => return self.replace(node, "<w:tab/>".to_owned()),
            "delText" if is_word => return self.replace(node, word_text(node.text().unwrap_or_default())),
            "ruby" if is_word => return self.replace(node, word_text(&ruby(node))),
            "ins" | "del" | "moveTo" | "moveFrom" if is_word => self.mark_tracked_change(node),
            "r" if is_word => self.mark_word_run(node),
            "r" if namespace.contains("drawingml") => self.mark_drawing_run(node),
            "t" if is_word => {
                if let Some(symbols) = to_sym_elements(node) {
                    self.replace(node, symbols);
                }
            }
            _ => {}
        }
        node.children()
            .filter(Node::is_element)
            .for_each(|child| self.visit(child));
    }

    fn insert_list_label(&mut self, paragraph: Node<'a, 'a>) {
        let Some(properties) = paragraph.child("pPr") else {
            return;
        };
        let is_removed = properties
            .child("rPr")
            .is_some_and(|mark| mark.has_flag("del") || mark.has_flag("moveFrom"));
        if !is_removed && let Some(label) = self.numbering.next_label(properties) {
            self.insert(properties.range().end, word_run(&label));
        }
    }

    fn mark_tracked_change(&mut self, change: Node<'a, 'a>) {
        let (Some(first), Some(last)) = (change.first_child(), change.last_child()) else {
            // A table row that is marked as deleted would be left out of the output, so the marker is removed. The
            // row's text has its own markers, and so still appears inside `<del>`.
            if change.parent().is_some_and(|parent| parent.name() == "trPr") {
                self.replace(change, String::new());
            }
            return;
        };
        let tag = if matches!(change.name(), "ins" | "moveTo") {
            "ins"
        } else {
            "del"
        };
        self.edits
            .push((change.range().start..first.range().start, word_run(&format!("<{tag}>"))));
        self.edits
            .push((last.range().end..change.range().end, word_run(&format!("</{tag}>"))));
    }

    fn mark_word_run(&mut self, run: Node<'a, 'a>) {
        if run.child("t").is_none() {
            return;
        }
        let Some(properties) = run.child("rPr") else {
            return;
        };
        let shift = properties
            .property("position")
            .and_then(|shift| shift.parse::<i32>().ok())
            .unwrap_or(0);
        let tag = if properties.has_flag("vanish") {
            "hidden"
        } else if shift.unsigned_abs() < MIN_SCRIPT_SHIFT || properties.child("vertAlign").is_some() {
            return;
        } else if shift > 0 {
            "sup"
        } else {
            "sub"
        };
        self.insert(run.range().start, word_run(&format!("<{tag}>")));
        self.insert(run.range().end, word_run(&format!("</{tag}>")));
    }

    /// `office_oxide` drops the formatting of a slide's title, so superscripts, subscripts and strikethrough are
    /// written into the text as `<sup>`, `<sub>` and `~~`.
    fn mark_drawing_run(&mut self, run: Node<'a, 'a>) {
        let Some(properties) = run.child("rPr") else {
            return;
        };
        let Some(text) = run.child("t").and_then(|text| text.first_child()) else {
            return;
        };
        let original = text.text().unwrap_or_default();
        let mut marked = original.to_owned();
        if let Some(baseline) = properties.attribute_node("baseline")
            && baseline.value().trim_end_matches('%') != "0"
        {
            let tag = if baseline.value().starts_with('-') {
                "sub"
            } else {
                "sup"
            };
            marked = markdown::enclose(&format!("<{tag}>"), &marked, &format!("</{tag}>"));
            self.edits.push((baseline.range(), String::new()));
        }
        if let Some(strike) = properties.attribute_node("strike")
            && strike.value() != "noStrike"
        {
            marked = markdown::enclose("~~", &marked, "~~");
            self.edits.push((strike.range(), String::new()));
        }
        if marked != original {
            self.replace(text, escape(&marked));
        }
    }

    fn replace(&mut self, node: Node, xml: String) {
        self.edits.push((node.range(), xml));
    }

    fn insert(&mut self, position: usize, xml: String) {
        self.edits.push((position..position, xml));
    }

    fn apply(mut self, original: &str) -> String {
        self.edits.sort_by_key(|(range, _)| (range.start, range.end));
        let mut rewritten = String::with_capacity(original.len());
        let mut position = 0;
        for (range, replacement) in self.edits {
            rewritten += original.get(position..range.start).unwrap_or_default();
            rewritten += &replacement;
            position = range.end;
        }
        rewritten + &original[position..]
    }
}

/// Converts text in the Symbol or Wingdings font, where `m` may display as `μ`, to `sym` elements. `office_oxide`
/// decodes these fonts only in `sym` elements.
fn to_sym_elements<'a>(text: Node<'a, 'a>) -> Option<String> {
    let font = text.parent()?.child("rPr")?.child("rFonts")?.attr("ascii")?;
    let font = ["Symbol", "Wingdings"].into_iter().find(|&known| known == font)?;
    let symbols = text.text()?.chars().map(|character| match u32::from(character) {
        code @ (0x21..=0xFF | 0xF020..=0xF0FF) => {
            format!(r#"<w:sym w:font="{font}" w:char="{:X}"/>"#, code | 0xF000)
        }
        _ => word_text(&character.to_string()),
    });
    Some(symbols.collect())
}

/// Formats ruby text as the base text followed by its pronunciation, such as `東京(とうきょう)`.
fn ruby<'a>(ruby: Node<'a, 'a>) -> String {
    let text = |name| {
        let nodes = ruby.children_named(name).flat_map(|part| part.descendants());
        nodes
            .filter(|node| node.name() == "t")
            .filter_map(|node| node.text())
            .collect::<String>()
    };
    format!("{}({})", text("rubyBase"), text("rt"))
}

fn has_text_box<'a>(node: Node<'a, 'a>) -> bool {
    node.descendants().any(|node| node.name() == "txbxContent")
}

fn word_text(text: &str) -> String {
    format!(r#"<w:t xml:space="preserve">{}</w:t>"#, escape(text))
}

fn word_run(text: &str) -> String {
    format!("<w:r>{}</w:r>", word_text(text))
}

fn drawing_run(text: &str) -> String {
    format!("<a:r><a:t>{}</a:t></a:r>", escape(text))
}

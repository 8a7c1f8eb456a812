//! Writes a chart as its titles and a table of its data.

use std::collections::BTreeMap;

use roxmltree::Node;

use super::xml::Element;
use crate::markdown;
use crate::sheet::NumberFormat;

/// The values of one column, by the index of their point.
type Points = BTreeMap<u32, String>;

/// The charts of a package as Markdown. Each chart in the package is replaced by a stub whose title is a placeholder.
/// `office_oxide` writes that title at the chart's position in the text.
#[derive(Default)]
pub(super) struct Charts(Vec<String>);

/// A Unicode noncharacter, which does not occur in a document's text.
const PLACEHOLDER: char = '\u{FDD0}';

impl Charts {
    /// If `root` is a chart, saves its Markdown and returns the XML of the stub that replaces the chart.
    pub(super) fn extract<'a>(&mut self, root: Node<'a, 'a>) -> Option<String> {
        if root.name() != "chartSpace" || !root.descendants().any(|node| node.name() == "ser") {
            return None;
        }
        let title = format!("{PLACEHOLDER}{}{PLACEHOLDER}", self.0.len());
        self.0.push(to_markdown(root));
        Some(format!(
            "<chartSpace><chart><title><t>{title}</t></title></chart></chartSpace>"
        ))
    }

    /// Replaces the placeholders in `text` by their charts.
    pub(super) fn restore(&self, text: String) -> String {
        let charts = self.0.iter().enumerate();
        charts.fold(text, |text, (index, chart)| {
            text.replace(&format!("Title: {PLACEHOLDER}{index}{PLACEHOLDER}"), chart.trim_end())
        })
    }
}

fn to_markdown<'a>(chart: Node<'a, 'a>) -> String {
    let named = |name| chart.descendants().filter(move |node| node.name() == name);
    let titles: Vec<_> = named("title").map(text).filter(|title| !title.is_empty()).collect();
    let is_1904 = chart.has_flag("date1904");

    // Each column is a header and its values. Consecutive series that have the same labels share a column of labels.
    let mut columns: Vec<(String, Points)> = Vec::new();
    let mut last_labels = Points::new();
    for series in named("ser") {
        let data = |names: &[&str]| {
            let source = names.iter().find_map(|name| series.child(name));
            source.map(|source| points(source, is_1904)).unwrap_or_default()
        };
        let labels = data(&["cat", "xVal"]);
        if labels != last_labels {
            columns.push((String::new(), labels.clone()));
            last_labels = labels;
        }
        columns.push((series.child("tx").map(text).unwrap_or_default(), data(&["val", "yVal"])));
        let bubble_sizes = data(&["bubbleSize"]);
        if !bubble_sizes.is_empty() {
            columns.push(("Size".to_owned(), bubble_sizes));
        }
    }

    let mut rows: BTreeMap<u32, Vec<String>> = BTreeMap::new();
    for (column, (_, points)) in columns.iter().enumerate() {
        for (&index, value) in points {
            let row = rows.entry(index).or_insert_with(|| vec![String::new(); columns.len()]);
            row[column].clone_from(value);
        }
    }
    let header: Vec<_> = columns.into_iter().map(|(name, _)| name).collect();
    let table: Vec<_> = [header]
        .into_iter()
        .chain(rows.into_values())
        .filter(|row| !row.is_empty())
        .collect();
    let caption = if titles.is_empty() {
        "[Chart]".to_owned()
    } else {
        format!("[Chart: {}]", titles.join("; "))
    };
    markdown::join([caption, markdown::table(&table)])
}

fn text<'a>(node: Node<'a, 'a>) -> String {
    let pieces = node.descendants().filter_map(|node| match node.name() {
        "t" | "v" => node.text(),
        "p" | "pt" | "br" => Some(" "),
        _ => None,
    });
    markdown::single_line(&pieces.collect::<String>())
}

fn points<'a>(source: Node<'a, 'a>, is_1904: bool) -> Points {
    let code = source
        .descendants()
        .find(|node| node.name() == "formatCode")
        .and_then(|node| node.text());
    let date_format = code
        .map(|code| NumberFormat::new(0, Some(code), is_1904))
        .filter(NumberFormat::is_date);
    let mut points = Points::new();
    for point in source.descendants().filter(|node| node.name() == "pt") {
        let Some(index) = point.attr("idx").and_then(|index| index.parse().ok()) else {
            continue;
        };
        let mut value = text(point);
        if let Some(date_format) = &date_format
            && let Ok(serial) = value.parse::<f64>()
        {
            value = date_format.format(serial).text;
        }
        // Categories can have several levels, of which the innermost comes first.
        points
            .entry(index)
            .and_modify(|inner| *inner = format!("{value} / {inner}"))
            .or_insert(value);
    }
    // A file from a library that cannot evaluate formulas has only the data's cell reference, and no values.
    if points.is_empty()
        && let Some(address) = source
            .descendants()
            .find(|node| node.name() == "f")
            .and_then(|node| node.text())
    {
        points.insert(0, format!("={address}"));
    }
    points
}

//! Markdown formatting helpers that all input formats share.
//!
//! The Markdown is read and searched as plain text, so only characters that would break a table row are escaped.

/// Joins blocks with blank lines, leaving out the empty ones.
pub(crate) fn join(blocks: impl IntoIterator<Item = String>) -> String {
    let blocks = blocks.into_iter().filter(|block| !block.trim().is_empty());
    blocks
        .map(|block| format!("{}\n", block.trim_end()))
        .collect::<Vec<_>>()
        .join("\n")
}

/// A table whose first row is its header. Each row takes exactly one line.
pub(crate) fn table(rows: &[Vec<String>]) -> String {
    let width = rows.iter().map(Vec::len).max().unwrap_or(0);
    let mut table = String::new();
    for (index, row) in rows.iter().enumerate() {
        for cell in row {
            let lines: Vec<_> = cell
                .split(['\n', '\r'])
                .map(str::trim)
                .filter(|line| !line.is_empty())
                .collect();
            table += &format!("| {} ", lines.join("<br>").replace('|', r"\|"));
        }
        table += "|";
        if index == 0 {
            // The header is padded to the widest row, because Markdown truncates rows that are longer. The
            // delimiter row follows on the next line.
            table += &format!("{}\n{}|", "  |".repeat(width - row.len()), "| --- ".repeat(width));
        }
        table += "\n";
    }
    table
}

/// The HTML tag, such as `sup`, that is open at the end of a text that is still being written.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct OpenTag(Option<&'static str>);

impl OpenTag {
    /// Closes the open tag in `text` and opens `tag`, unless they are the same.
    pub(crate) fn switch(&mut self, tag: Option<&'static str>, text: &mut String) {
        if tag != self.0 {
            if let Some(name) = self.0 {
                *text += &format!("</{name}>");
            }
            if let Some(name) = tag {
                *text += &format!("<{name}>");
            }
            self.0 = tag;
        }
    }
}

/// Encloses `text` in a pair of delimiters, with the spaces at its ends left outside.
pub(crate) fn enclose(open: &str, text: &str, close: &str) -> String {
    let trimmed = text.trim();
    if trimmed.is_empty() {
        return text.to_owned();
    }
    let before = &text[..text.len() - text.trim_start().len()];
    let after = &text[text.trim_end().len()..];
    format!("{before}{open}{trimmed}{close}{after}")
}

/// Formats a link. Returns only `text` if it equals `target`, or if `target` is an anchor within the document.
pub(crate) fn link(text: &str, target: &str) -> String {
    if target.starts_with('#') || target == text.trim() {
        text.to_owned()
    } else {
        enclose("[", text, &format!("]({target})"))
    }
}

/// The placeholder text for a picture.
pub(crate) fn picture(description: Option<&str>) -> String {
    match description.map(single_line) {
        Some(description) if !description.is_empty() => format!("[Picture: {description}]"),
        _ => "[Picture]".to_owned(),
    }
}

pub(crate) fn comment(subject: Option<&str>, author: Option<&str>, text: &str) -> String {
    let on = subject.map(|subject| format!(" on {subject}")).unwrap_or_default();
    let by = author
        .filter(|author| !author.trim().is_empty())
        .map(|author| format!(" by {author}"))
        .unwrap_or_default();
    format!("[Comment{on}{by}: {}]", text.trim())
}

pub(crate) fn single_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

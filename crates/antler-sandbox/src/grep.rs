//! Finds the lines of files that match a pattern. Files are streamed, so their size does not matter.

use std::collections::VecDeque;
use std::io::{BufRead, Read};
use std::ops::ControlFlow;

use regex::{Regex, RegexBuilder};

use crate::locate::Location;
use crate::path_pattern::PathPattern;
use crate::search::virtual_path_of;
use crate::walk::{MAX_DEPTH, walk};
use crate::{FileErrorKind, Found, OpenFile, SearchError, SkipReason, Skipped, TextEncoding, Workspace};

/// How much text one search reads, over all its files.
const MAX_SEARCHED_BYTES: u64 = 2 << 30;
/// A longer line is searched in parts of this size.
const MAX_LINE_BYTES: u64 = 4 << 20;
const MAX_MATCH_CHARS: usize = 200;
/// How much of a long line is shown before its match.
const BYTES_BEFORE_MATCH: usize = 60;

#[derive(Debug, Clone)]
pub struct GrepQuery {
    pub pattern: String,
    /// Take the pattern as plain text, not as a regular expression.
    pub literal: bool,
    pub case_sensitive: bool,
    /// Search only the files that match this glob.
    pub glob: Option<String>,
    pub encoding: TextEncoding,
    pub max_results: usize,
    /// How many lines to show before and after each match.
    pub context_lines: usize,
    /// Decides from a file's name whether the file has to be converted to text before it can be searched.
    pub is_document: fn(&str) -> bool,
}

#[derive(Debug, PartialEq, Eq)]
pub struct LineMatch {
    pub path: String,
    pub line: usize,
    pub text: String,
    /// The context lines. A line between two matches belongs to only one of them.
    pub before: Vec<String>,
    pub after: Vec<String>,
}

/// A search that has finished with the text files, but not with the documents. The caller converts each of
/// [`Self::documents`] to text, and passes that text to [`Self::add_document`].
#[derive(Debug)]
pub struct GrepSearch {
    pub found: Found<LineMatch>,
    /// The virtual paths of the documents that are still to be searched.
    pub documents: Vec<String>,
    /// Whether the search's path names one file, as opposed to a folder.
    pub is_single_file: bool,
    regex: Regex,
    bytes_left: u64,
    context_lines: usize,
    /// The most recent lines of the current file that are not yet part of any match's context.
    recent_lines: VecDeque<String>,
    /// How many more lines of the current file belong to the context of the last match.
    lines_after_match: usize,
}

impl Workspace {
    /// Finds the matching lines of a file, or of the files below a folder.
    pub async fn grep(&self, path: &str, query: GrepQuery) -> Result<GrepSearch, SearchError> {
        let file_filter = query.glob.as_deref().map(PathPattern::new).transpose()?;
        let pattern = if query.literal {
            regex::escape(&query.pattern)
        } else {
            query.pattern.clone()
        };
        let regex = RegexBuilder::new(&pattern)
            .case_insensitive(!query.case_sensitive)
            .build()?;
        let search_task = self.blocking(path, move |files, path| {
            let found = Found::new(query.max_results);
            let mut search = GrepSearch {
                found,
                documents: Vec::new(),
                is_single_file: false,
                regex,
                bytes_left: MAX_SEARCHED_BYTES,
                context_lines: query.context_lines,
                recent_lines: VecDeque::new(),
                lines_after_match: 0,
            };
            let mut skipped = Skipped::default();
            let flow = search.run(
                &files.locate_existing(path)?,
                &query,
                file_filter.as_ref(),
                &mut skipped,
            )?;
            Ok(GrepSearch {
                found: search.found.finish(flow, skipped),
                ..search
            })
        });
        Ok(search_task.await?)
    }
}

impl GrepSearch {
    /// Searches the text of the document at `path`. Takes CPU time in proportion to the text.
    pub fn add_document(&mut self, path: &str, text: &str) {
        self.start_file();
        let flow = (1..)
            .zip(text.lines())
            .try_for_each(|(number, line)| self.search_line(path, number, line));
        self.found.truncated |= flow.is_break();
        self.found.items.sort_by(|a, b| a.path.cmp(&b.path));
    }

    fn run(
        &mut self,
        location: &Location,
        query: &GrepQuery,
        file_filter: Option<&PathPattern>,
        skipped: &mut Skipped,
    ) -> Result<ControlFlow<()>, FileErrorKind> {
        if !location.is_standard_folder() {
            match OpenFile::new(&location.open_mount()?, &location.relative) {
                Err(FileErrorKind::IsFolder) => {}
                file => {
                    self.is_single_file = true;
                    return self.search_file(file?, &location.virtual_path.to_string_lossy(), query, skipped);
                }
            }
        }
        Ok(walk(location, MAX_DEPTH, file_filter, skipped, |entry, skipped| {
            let reason = match entry.kind {
                kind if kind.is_dir() => return ControlFlow::Continue(()),
                kind if kind.is_symlink() => SkipReason::Link,
                _ => {
                    let path = virtual_path_of(location, entry.relative);
                    let file = OpenFile::new(entry.parent, entry.name);
                    match file.and_then(|file| self.search_file(file, &path, query, skipped)) {
                        Ok(flow) => return flow,
                        Err(FileErrorKind::Binary) => SkipReason::Binary,
                        Err(_) => SkipReason::Unreadable,
                    }
                }
            };
            skipped.add(reason, entry.relative);
            ControlFlow::Continue(())
        })?)
    }

    fn search_file(
        &mut self,
        file: OpenFile,
        path: &str,
        query: &GrepQuery,
        skipped: &mut Skipped,
    ) -> Result<ControlFlow<()>, FileErrorKind> {
        if (query.is_document)(path) && file.has_document_signature()? {
            self.documents.push(path.to_owned());
            return Ok(ControlFlow::Continue(()));
        }
        let mut reader = query.encoding.reader(file.file)?;
        self.start_file();
        let mut bytes = Vec::new();
        let mut number = 1;
        let mut has_undecodable = false;
        while (&mut reader).take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes)? > 0 {
            let line = String::from_utf8_lossy(&bytes);
            if !has_undecodable && line.contains(char::REPLACEMENT_CHARACTER) {
                has_undecodable = true;
                skipped.add(SkipReason::WrongEncoding, path);
            }
            self.bytes_left = self.bytes_left.saturating_sub(bytes.len() as u64);
            let flow = self.search_line(path, number, line.trim_end_matches(['\n', '\r']));
            if flow.is_break() || self.bytes_left == 0 {
                return Ok(ControlFlow::Break(()));
            }
            // The parts of a line that exceeds `MAX_LINE_BYTES` share one line number.
            if bytes.ends_with(b"\n") {
                number += 1;
            }
            bytes.clear();
        }
        Ok(ControlFlow::Continue(()))
    }

    fn start_file(&mut self) {
        self.recent_lines.clear();
        self.lines_after_match = 0;
    }

    fn search_line(&mut self, path: &str, number: usize, line: &str) -> ControlFlow<()> {
        // Documents have non-breaking spaces and hyphens where a pattern has ordinary ones.
        let plain;
        let mut line = line;
        if !line.is_ascii() && line.contains(['\u{a0}', '\u{202f}', '\u{2011}']) {
            plain = line.replace(['\u{a0}', '\u{202f}'], " ").replace('\u{2011}', "-");
            if self.regex.is_match(&plain) && !self.regex.is_match(line) {
                line = &plain;
            }
        }
        let Some(matched) = self.regex.find(line) else {
            if self.context_lines > 0 {
                // A context line has no match, and the empty range makes its snippet begin where the line does.
                self.add_context(snippet_around_match(line, 0..0));
            }
            return ControlFlow::Continue(());
        };
        self.lines_after_match = self.context_lines;
        self.found.push(LineMatch {
            path: path.to_owned(),
            line: number,
            text: snippet_around_match(line, matched.range()),
            before: self.recent_lines.drain(..).collect(),
            after: Vec::new(),
        })
    }

    fn add_context(&mut self, line: String) {
        if self.lines_after_match > 0
            && let Some(last_match) = self.found.items.last_mut()
        {
            self.lines_after_match -= 1;
            last_match.after.push(line);
            return;
        }
        if self.recent_lines.len() == self.context_lines {
            self.recent_lines.pop_front();
        }
        self.recent_lines.push_back(line);
    }
}

/// At most [`MAX_MATCH_CHARS`] of `line`, including the start of its match. An ellipsis marks each end that is cut.
fn snippet_around_match(line: &str, matched: std::ops::Range<usize>) -> String {
    let match_fits = line[..matched.end].chars().nth(MAX_MATCH_CHARS - 1).is_none();
    let start = if match_fits {
        0
    } else {
        line.floor_char_boundary(matched.start.saturating_sub(BYTES_BEFORE_MATCH))
    };
    let ellipsis = if start > 0 { "…" } else { "" };
    let mut shown: Vec<char> = ellipsis
        .chars()
        .chain(line[start..].chars())
        .take(MAX_MATCH_CHARS + 1)
        .collect();
    if shown.len() > MAX_MATCH_CHARS {
        shown.truncate(MAX_MATCH_CHARS - 1);
        shown.push('…');
    }
    shown.into_iter().collect()
}

//! Lists folders, and searches for files by name (`glob`) or by content (`grep`).

use std::ops::ControlFlow;
use std::path::Path;

use globset::{GlobBuilder, GlobMatcher};
use regex::{Regex, RegexBuilder};

use crate::locate::Location;
use crate::thread::STANDARD_FOLDERS;
use crate::walk::{MAX_DEPTH, walk};
use crate::{FileError, FileErrorKind, OpenFile, ThreadFiles, USER_DATA};

const LISTING_DEPTH: usize = 2;
const MAX_SEARCHED_FILE_BYTES: u64 = 1_000_000;
const MAX_SEARCHED_BYTES: u64 = 1 << 30;
const MAX_MATCH_CHARS: usize = 200;

/// The results of a search, sorted by path.
#[derive(Debug)]
pub struct Found<T> {
    pub items: Vec<T>,
    /// Whether the search stopped at a limit, so that there may be more results.
    pub truncated: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub struct LineMatch {
    pub path: String,
    pub line: usize,
    pub text: String,
}

#[derive(Debug, thiserror::Error)]
pub enum PatternError {
    #[error(transparent)]
    Glob(#[from] globset::Error),
    #[error(transparent)]
    Regex(#[from] regex::Error),
}

/// A glob that matches paths from the right: `*.py` finds Python files at any depth.
#[derive(Debug, Clone)]
struct PathPattern(GlobMatcher);

impl PathPattern {
    fn new(pattern: &str) -> Result<Self, PatternError> {
        let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
        let anchored = if pattern.starts_with('/') { pattern.to_owned() } else { format!("**/{pattern}") };
        Ok(Self(GlobBuilder::new(&anchored).literal_separator(true).build()?.compile_matcher()))
    }

    fn matches(&self, location: &Location, relative: &str) -> bool {
        let relative = relative.trim_end_matches('/');
        if self.0.glob().glob().starts_with('/') {
            self.0.is_match(location.virtual_path.join(relative))
        } else {
            self.0.is_match(relative)
        }
    }
}

#[derive(Debug, Clone)]
pub struct GrepQuery {
    pub pattern: String,
    /// Take the pattern as plain text, not as a regular expression.
    pub literal: bool,
    pub case_sensitive: bool,
    /// Search only the files that match this glob.
    pub glob: Option<String>,
    pub max_results: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum SearchError {
    #[error("invalid pattern: {0}")]
    Pattern(#[from] PatternError),
    #[error(transparent)]
    File(#[from] FileError),
}

impl ThreadFiles {
    /// Lists the virtual paths in a folder and in its direct subfolders. A folder's path ends in `/`.
    pub async fn list(&self, path: &str, max_results: usize) -> Result<Found<String>, FileError> {
        self.blocking(path, move |files, path| {
            let location = files.locate(path)?;
            let mut results = Results::new(max_results);
            let flow =
                walk(&location, LISTING_DEPTH, |entry| results.push(virtual_path_of(&location, entry.relative)))?;
            if results.items.is_empty() && location.virtual_path == Path::new(USER_DATA) {
                results.items.extend(STANDARD_FOLDERS.map(|name| format!("{USER_DATA}/{name}/")));
            }
            Ok(results.finish(flow))
        })
        .await
    }

    /// Finds the virtual paths below a folder that match a glob.
    pub async fn glob(
        &self,
        path: &str,
        pattern: &str,
        include_dirs: bool,
        max_results: usize,
    ) -> Result<Found<String>, SearchError> {
        let pattern = PathPattern::new(pattern)?;
        let search = self.blocking(path, move |files, path| {
            let location = files.locate(path)?;
            let mut results = Results::new(max_results);
            let flow = walk(&location, MAX_DEPTH, |entry| {
                if (include_dirs || !entry.kind.is_dir()) && pattern.matches(&location, entry.relative) {
                    results.push(virtual_path_of(&location, entry.relative))?;
                }
                ControlFlow::Continue(())
            })?;
            Ok(results.finish(flow))
        });
        Ok(search.await?)
    }

    /// Finds the matching lines of a file, or of the files below a folder. Symbolic links, binary files and files over
    /// 1 MB are skipped.
    pub async fn grep(&self, path: &str, query: GrepQuery) -> Result<Found<LineMatch>, SearchError> {
        let file_filter = query.glob.as_deref().map(PathPattern::new).transpose()?;
        let pattern = if query.literal { regex::escape(&query.pattern) } else { query.pattern };
        let regex = RegexBuilder::new(&pattern).case_insensitive(!query.case_sensitive).build();
        let regex = regex.map_err(PatternError::from)?;
        let search = self.blocking(path, move |files, path| {
            let mut results = Results::new(query.max_results);
            let flow = grep(&files.locate(path)?, &regex, file_filter.as_ref(), &mut results)?;
            Ok(results.finish(flow))
        });
        Ok(search.await?)
    }
}

fn grep(
    location: &Location,
    regex: &Regex,
    file_filter: Option<&PathPattern>,
    results: &mut Results<LineMatch>,
) -> Result<ControlFlow<()>, FileErrorKind> {
    if !location.is_standard_folder() {
        match OpenFile::new(&location.open_mount()?, &location.relative) {
            Err(FileErrorKind::IsFolder) => {}
            file => {
                return Ok(results.push_matches(&location.virtual_path.to_string_lossy(), &read_text(&file?)?, regex));
            }
        }
    }
    let mut searched = 0;
    Ok(walk(location, MAX_DEPTH, |entry| {
        if entry.kind.is_file()
            && file_filter.is_none_or(|pattern| pattern.matches(location, entry.relative))
            && let Ok(file) = OpenFile::new(entry.parent, entry.name)
            && file.size <= MAX_SEARCHED_FILE_BYTES
        {
            searched += file.size;
            if let Ok(text) = read_text(&file) {
                results.push_matches(&virtual_path_of(location, entry.relative), &text, regex)?;
            }
        }
        if searched > MAX_SEARCHED_BYTES { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?)
}

fn read_text(file: &OpenFile) -> Result<String, FileErrorKind> {
    let bytes = file.read_all(MAX_SEARCHED_FILE_BYTES)?;
    if bytes.contains(&0) { Err(FileErrorKind::NotText) } else { Ok(String::from_utf8_lossy(&bytes).into_owned()) }
}

fn virtual_path_of(location: &Location, relative: &str) -> String {
    format!("{}/{relative}", location.virtual_path.display())
}

struct Results<T> {
    items: Vec<T>,
    limit: usize,
}

impl<T> Results<T> {
    fn new(limit: usize) -> Self {
        Self { items: Vec::new(), limit }
    }

    /// Adds an item, or breaks if the limit has been reached.
    fn push(&mut self, item: T) -> ControlFlow<()> {
        if self.items.len() == self.limit {
            return ControlFlow::Break(());
        }
        self.items.push(item);
        ControlFlow::Continue(())
    }

    fn finish(self, flow: ControlFlow<()>) -> Found<T> {
        Found { items: self.items, truncated: flow.is_break() }
    }
}

impl Results<LineMatch> {
    fn push_matches(&mut self, path: &str, text: &str, regex: &Regex) -> ControlFlow<()> {
        // A byte order mark would keep `^` from matching on the first line.
        let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines());
        lines.filter(|(_, text)| regex.is_match(text)).try_for_each(|(line, text)| {
            self.push(LineMatch { path: path.to_owned(), line, text: text.chars().take(MAX_MATCH_CHARS).collect() })
        })
    }
}

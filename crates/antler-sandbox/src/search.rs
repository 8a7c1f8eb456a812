//! Lists folders, and finds files by name.

use std::ops::ControlFlow;
use std::path::Path;

use crate::locate::Location;
use crate::path_pattern::PathPattern;
use crate::thread::STANDARD_FOLDERS;
use crate::walk::{MAX_DEPTH, walk};
use crate::{FileError, Skipped, USER_DATA, Workspace};

const MAX_LISTING_DEPTH: usize = 2;

/// The results of a search, sorted by path.
#[derive(Debug)]
pub struct Found<T> {
    pub items: Vec<T>,
    /// Whether the search stopped at a limit, so that there may be more results.
    pub truncated: bool,
    pub skipped: Skipped,
    max_items: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum SearchError {
    #[error("invalid pattern: {0}")]
    Glob(#[from] globset::Error),
    #[error("invalid pattern: {0}")]
    Regex(#[from] regex::Error),
    #[error(transparent)]
    File(#[from] FileError),
}

impl Workspace {
    /// Lists the virtual paths in a folder and in its direct subfolders. A folder's path ends in `/`.
    pub async fn list(&self, path: &str, max_results: usize) -> Result<Found<String>, FileError> {
        self.blocking(path, move |files, path| {
            let location = files.locate_existing(path)?;
            let mut found = Found::new(max_results);
            let mut skipped = Skipped::default();
            let flow = walk(&location, MAX_LISTING_DEPTH, None, &mut skipped, |entry, _| {
                found.push(virtual_path_of(&location, entry.relative))
            })?;
            // A new thread's standard folders are listed even before they are created.
            if found.items.is_empty() && location.virtual_path == Path::new(USER_DATA) {
                found
                    .items
                    .extend(STANDARD_FOLDERS.map(|name| format!("{USER_DATA}/{name}/")));
            }
            Ok(found.finish(flow, skipped))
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
            let location = files.locate_existing(path)?;
            let mut found = Found::new(max_results);
            let mut skipped = Skipped::default();
            let flow = walk(&location, MAX_DEPTH, Some(&pattern), &mut skipped, |entry, _| {
                if entry.kind.is_dir() && !include_dirs {
                    return ControlFlow::Continue(());
                }
                found.push(virtual_path_of(&location, entry.relative))
            })?;
            Ok(found.finish(flow, skipped))
        });
        Ok(search.await?)
    }
}

pub(crate) fn virtual_path_of(location: &Location, relative: &str) -> String {
    format!("{}/{relative}", location.virtual_path.display())
}

impl<T> Found<T> {
    pub(crate) fn new(max_items: usize) -> Self {
        Self {
            items: Vec::new(),
            truncated: false,
            skipped: Skipped::default(),
            max_items,
        }
    }

    /// Adds an item, or breaks if the limit has been reached.
    pub(crate) fn push(&mut self, item: T) -> ControlFlow<()> {
        if self.items.len() == self.max_items {
            return ControlFlow::Break(());
        }
        self.items.push(item);
        ControlFlow::Continue(())
    }

    pub(crate) fn finish(self, flow: ControlFlow<()>, skipped: Skipped) -> Self {
        Self {
            truncated: flow.is_break(),
            skipped,
            ..self
        }
    }
}

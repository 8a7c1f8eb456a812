//! The glob patterns of `glob` and `grep`.

use globset::{GlobBuilder, GlobMatcher};

use crate::locate::Location;
use crate::lookalike::normalize_name;

/// A glob that is matched against the end of a path, so `*.py` finds Python files at any depth. A glob that starts with
/// `/` must match the whole virtual path.
#[derive(Debug, Clone)]
pub(crate) struct PathPattern(GlobMatcher);

impl PathPattern {
    pub(crate) fn new(pattern: &str) -> Result<Self, globset::Error> {
        let pattern = normalize_name(pattern.trim_start_matches("./").trim_end_matches('/'));
        let anchored = if pattern.starts_with('/') {
            pattern.into_owned()
        } else {
            format!("**/{pattern}")
        };
        Ok(Self(
            GlobBuilder::new(&anchored)
                .literal_separator(true)
                .build()?
                .compile_matcher(),
        ))
    }

    pub(crate) fn matches(&self, location: &Location, relative: &str) -> bool {
        let relative = relative.trim_end_matches('/');
        if self.0.glob().glob().starts_with('/') {
            self.0.is_match(&*normalize_name(
                &location.virtual_path.join(relative).to_string_lossy(),
            ))
        } else {
            self.0.is_match(&*normalize_name(relative))
        }
    }

    /// Whether the pattern contains `part`, a folder name or an extension, as a whole word. For example,
    /// `build/*.{log,txt}` mentions `build` and `log`.
    pub(crate) fn mentions(&self, part: &str) -> bool {
        let glob = self.0.glob().glob();
        let is_boundary = |neighbour: Option<char>| neighbour.is_none_or(|character| !character.is_alphanumeric());
        glob.match_indices(part).any(|(start, _)| {
            is_boundary(glob[..start].chars().next_back()) && is_boundary(glob[start + part.len()..].chars().next())
        })
    }
}

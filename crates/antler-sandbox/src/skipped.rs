//! The record of what a listing or a search left out.

use std::collections::BTreeMap;
use std::fmt;

/// How many paths are named for each reason.
const MAX_EXAMPLES: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SkipReason {
    GeneratedFolder,
    GeneratedFile,
    Link,
    TooDeep,
    Unreadable,
    Binary,
    /// The file was searched, but its undecodable bytes can match nothing.
    WrongEncoding,
    UnconvertedDocument,
}

impl SkipReason {
    fn description(self) -> &'static str {
        match self {
            Self::GeneratedFolder => "version-control, dependency, build or cache folders, unless you name them",
            Self::GeneratedFile => "log, temporary or backup files, unless you name them",
            Self::Link => "symbolic links, unless you give one as the path",
            Self::TooDeep => "folders that are nested too deeply",
            Self::Unreadable => "what could not be opened",
            Self::Binary => "binary files",
            Self::WrongEncoding => "the non-ASCII text of files in another encoding, unless you pass `encoding`",
            Self::UnconvertedDocument => "documents that were not converted to text; give one as the path to see why",
        }
    }
}

/// For each reason, how many paths were skipped and the first few of them. It displays as one line.
#[derive(Debug, Default)]
pub struct Skipped(BTreeMap<SkipReason, (usize, Vec<String>)>);

impl Skipped {
    pub fn add(&mut self, reason: SkipReason, path: &str) {
        let (count, examples) = self.0.entry(reason).or_default();
        *count += 1;
        if examples.len() < MAX_EXAMPLES {
            examples.push(path.replace(char::is_control, " "));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl fmt::Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let groups = self.0.iter().map(|(reason, (count, examples))| {
            let more = match count - examples.len() {
                0 => String::new(),
                more => format!(" and {more} more"),
            };
            format!("{} ({}{more})", reason.description(), examples.join(", "))
        });
        write!(f, "Skipped {}.", groups.collect::<Vec<_>>().join("; "))
    }
}

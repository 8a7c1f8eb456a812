//! `grep`: lines by content.

use std::sync::{Arc, LazyLock};

use antler_graph::Recovery;
use antler_model::ToolSpec;
use antler_sandbox::{GrepQuery, LineMatch, ThreadFiles};
use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::labelled_spec;
use super::{FileTool, ToolResult, search_report};
use crate::tools::lenient;
use crate::tools::result_limit::result_limit;

const DESCRIPTION: &str = "Search a file, or all files below a folder, and get each matching line as \
    `PATH:LINE: text`, cut to 200 characters. Binary files and files over 1 MB are not searched. In a folder, links, \
    version-control, dependency, build and cache folders, and *.log, *.tmp, *.bak and *.swp files are skipped too.";

const DEFAULT_RESULTS: usize = 100;
const MAX_RESULTS: usize = 500;

static SPEC: LazyLock<Arc<ToolSpec>> = LazyLock::new(|| labelled_spec::<Args>("grep", DESCRIPTION));

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// A regular expression for one line, without lookaround or backreferences.
    pattern: String,
    /// The absolute path of the file or folder to search.
    path: String,
    /// Search only the files that match this glob, such as `*.py`.
    glob: Option<String>,
    /// Take the pattern as plain text.
    #[serde(default, deserialize_with = "lenient::optional")]
    literal: Option<bool>,
    /// Tell upper case from lower case, which by default it does not.
    #[serde(default, deserialize_with = "lenient::optional")]
    case_sensitive: Option<bool>,
    /// Stop after this many lines.
    #[serde(default, deserialize_with = "lenient::optional")]
    max_results: Option<usize>,
}

pub(super) struct Grep {
    pub(super) max_results: Option<usize>,
}

impl FileTool for Grep {
    type Args = Args;
    const RECOVERY: Recovery = Recovery::Repeat;

    fn spec(&self) -> &Arc<ToolSpec> {
        &SPEC
    }

    async fn run(&self, args: Args, files: ThreadFiles) -> ToolResult {
        let query = GrepQuery {
            pattern: args.pattern,
            literal: args.literal == Some(true),
            case_sensitive: args.case_sensitive == Some(true),
            glob: args.glob.filter(|glob| !glob.is_empty()),
            max_results: result_limit(args.max_results, self.max_results, DEFAULT_RESULTS, MAX_RESULTS),
        };
        let found = files.grep(&args.path, query).await?;
        Ok(search_report(&found, |_, LineMatch { path, line, text }| format!("{path}:{line}: {text}")))
    }
}

//! `grep`: searches files for matching lines.

use std::error::Error;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use antler_convert::is_document;
use antler_graph::Recovery;
use antler_model::ToolSpec;
use antler_sandbox::{GrepQuery, GrepSearch, LineMatch, SkipReason, UPLOADS, Workspace};
use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::{encoding, labelled_spec, workspace};
use super::{FileTool, ToolResult, search_report};
use crate::documents::Documents;
use crate::tools::lenient;
use crate::tools::result_limit::result_limit;

const DESCRIPTION: &str = "Search a file, or all files below a folder, and get each matching line as \
    `PATH:LINE: text`, cut to 200 characters. PDF and Office files are searched as `read_file` shows them. In a folder, \
    dependency, build and cache folders and logs are skipped unless `glob` names them; the last line lists what was skipped.";

const DEFAULT_RESULTS: usize = 100;
/// The limit on matches and their context lines together.
const MAX_LINES: usize = 500;
const MAX_CONTEXT_LINES: usize = 10;

static SPEC: LazyLock<Arc<ToolSpec>> = LazyLock::new(|| labelled_spec::<Args>("grep", DESCRIPTION));

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// A regular expression for one line, without lookaround or backreferences.
    pattern: String,
    #[serde(default = "workspace")]
    path: String,
    /// Search only the files that match this glob, such as `*.py`.
    glob: Option<String>,
    /// Take the pattern as plain text.
    #[serde(default, deserialize_with = "lenient::optional")]
    literal: Option<bool>,
    /// Make the search case-sensitive. By default, case is ignored.
    #[serde(default, deserialize_with = "lenient::optional")]
    case_sensitive: Option<bool>,
    /// Also show this many lines before and after each match, up to 10.
    #[serde(default, deserialize_with = "lenient::optional")]
    context: Option<usize>,
    /// Stop after this many matches: 100 by default, at most 500.
    #[serde(default, deserialize_with = "lenient::optional")]
    max_results: Option<usize>,
    /// The file's encoding, if it is not UTF-8.
    #[serde(default, deserialize_with = "lenient::optional")]
    encoding: Option<String>,
}

pub(super) struct Grep {
    pub(super) max_results: Option<usize>,
    pub(super) documents: Arc<Documents>,
    pub(super) conversion_timeout: Duration,
}

impl FileTool for Grep {
    type Args = Args;
    const RECOVERY: Recovery = Recovery::Repeat;

    fn spec(&self) -> &Arc<ToolSpec> {
        &SPEC
    }

    async fn run(&self, args: Args, files: Workspace) -> ToolResult {
        let context_lines = args.context.unwrap_or(0).min(MAX_CONTEXT_LINES);
        let results_that_fit = MAX_LINES / (1 + 2 * context_lines);
        let query = GrepQuery {
            pattern: args.pattern,
            literal: args.literal == Some(true),
            case_sensitive: args.case_sensitive == Some(true),
            glob: args.glob.filter(|glob| !glob.is_empty()),
            encoding: encoding(args.encoding.as_deref())?,
            is_document,
            max_results: result_limit(args.max_results, self.max_results, DEFAULT_RESULTS, results_that_fit),
            context_lines,
        };
        let has_glob = query.glob.is_some();
        let mut search = files.grep(&args.path, query).await?;
        // Uploads with a Markdown copy are skipped, because the copy is in the same folder and has just been searched.
        if !search.is_single_file && !has_glob && search.documents.iter().any(|path| path.starts_with(UPLOADS)) {
            let copied = files
                .uploads()
                .await?
                .into_iter()
                .filter(|upload| upload.markdown_copy.is_some());
            let copied: Vec<_> = copied.map(|upload| upload.virtual_path()).collect();
            search.documents.retain(|path| !copied.contains(path));
        }
        let found = self.search_documents(search, &files).await?.found;
        Ok(search_report(&found, |_, line_match| with_context(line_match)))
    }
}

/// As in grep's own output, `:` follows the number of a matching line, and `-` that of a context line.
fn with_context(found: &LineMatch) -> String {
    let lines = found.before.iter().chain([&found.text]).chain(&found.after);
    let first_number = found.line.saturating_sub(found.before.len());
    let numbered = (first_number..).zip(lines).map(|(number, text)| {
        let separator = if number == found.line { ':' } else { '-' };
        format!("{}{separator}{number}{separator} {text}", found.path)
    });
    numbered.collect::<Vec<_>>().join("\n")
}

impl Grep {
    /// Converts and searches documents one at a time. All of them together get the time limit of one conversion.
    async fn search_documents(
        &self,
        mut search: GrepSearch,
        files: &Workspace,
    ) -> Result<GrepSearch, Box<dyn Error + Send + Sync>> {
        let deadline = Instant::now() + self.conversion_timeout;
        for path in std::mem::take(&mut search.documents) {
            let time_left = deadline.saturating_duration_since(Instant::now());
            if search.found.truncated {
                break;
            }
            if time_left.is_zero() {
                search.found.skipped.add(SkipReason::UnconvertedDocument, &path);
                continue;
            }
            match self.documents.text(files, &path, time_left).await {
                Ok(text) => {
                    let searching = move || {
                        search.add_document(&path, &text);
                        search
                    };
                    search = tokio::task::spawn_blocking(searching).await?;
                }
                Err(error) if search.is_single_file => return Err(error.into()),
                Err(_) => search.found.skipped.add(SkipReason::UnconvertedDocument, &path),
            }
        }
        Ok(search)
    }
}

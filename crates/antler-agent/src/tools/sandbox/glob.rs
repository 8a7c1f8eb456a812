//! `glob`: finds files by name.

use std::sync::{Arc, LazyLock};

use antler_graph::Recovery;
use antler_model::ToolSpec;
use antler_sandbox::Workspace;
use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::{labelled_spec, workspace};
use super::{FileTool, ToolResult, search_report};
use crate::tools::lenient;
use crate::tools::result_limit::result_limit;

const DESCRIPTION: &str = "Find files by name anywhere below a folder. \
    The pattern is matched against the end of each path, so `*.py` finds Python files at any depth and \
    `tests/**/*.{js,ts}` those under any tests folder. \
    Dependency, build and cache folders and logs are skipped unless the pattern names them; the last line lists what was skipped.";

const DEFAULT_RESULTS: usize = 200;
const MAX_RESULTS: usize = 1000;

static SPEC: LazyLock<Arc<ToolSpec>> = LazyLock::new(|| labelled_spec::<Args>("glob", DESCRIPTION));

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// A glob: `*` stays within one name, `**` crosses folders.
    pattern: String,
    #[serde(default = "workspace")]
    path: String,
    /// Report matching folders too.
    #[serde(default, deserialize_with = "lenient::optional")]
    include_dirs: Option<bool>,
    /// Stop after this many paths: 200 by default, at most 1000.
    #[serde(default, deserialize_with = "lenient::optional")]
    max_results: Option<usize>,
}

pub(super) struct Glob {
    pub(super) max_results: Option<usize>,
}

impl FileTool for Glob {
    type Args = Args;
    const RECOVERY: Recovery = Recovery::Repeat;

    fn spec(&self) -> &Arc<ToolSpec> {
        &SPEC
    }

    async fn run(&self, args: Args, files: Workspace) -> ToolResult {
        let limit = result_limit(args.max_results, self.max_results, DEFAULT_RESULTS, MAX_RESULTS);
        let found = files
            .glob(&args.path, &args.pattern, args.include_dirs == Some(true), limit)
            .await?;
        Ok(search_report(&found, |number, path| format!("{number}. {path}")))
    }
}

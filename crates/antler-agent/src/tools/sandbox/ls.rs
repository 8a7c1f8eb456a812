//! `ls`: lists a folder's contents.

use std::sync::{Arc, LazyLock};

use antler_graph::Recovery;
use antler_model::ToolSpec;
use antler_sandbox::Workspace;
use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::labelled_spec;
use super::{FileTool, ToolResult};

const DESCRIPTION: &str = "List a folder and its subfolders, two levels deep, as absolute paths. Folders end in `/`. \
    Dependency, build and cache folders and logs are skipped; the last line lists what was skipped.";

static SPEC: LazyLock<Arc<ToolSpec>> = LazyLock::new(|| labelled_spec::<Args>("ls", DESCRIPTION));

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    path: String,
}

pub(super) struct Ls {
    pub(super) max_chars: usize,
}

impl FileTool for Ls {
    type Args = Args;
    const RECOVERY: Recovery = Recovery::Repeat;

    fn spec(&self) -> &Arc<ToolSpec> {
        &SPEC
    }

    async fn run(&self, args: Args, files: Workspace) -> ToolResult {
        // Each path takes at least one character, so the character limit also bounds the number of paths.
        let found = files.list(&args.path, self.max_chars).await?;
        let mut chars = 0;
        let fitting = found.items.iter().take_while(|path| {
            chars += path.chars().count() + 1;
            chars <= self.max_chars
        });
        let count = fitting.count();
        let listing = if found.items.is_empty() {
            "(empty)".to_owned()
        } else {
            found.items[..count].join("\n")
        };
        let mut notes = Vec::new();
        if found.truncated || count < found.items.len() {
            notes.push(format!(
                "Listing truncated after {count} entries. List a subfolder to see more."
            ));
        }
        if !found.skipped.is_empty() {
            notes.push(found.skipped.to_string());
        }
        Ok(if notes.is_empty() {
            listing
        } else {
            format!("{listing}\n[{}]", notes.join(" "))
        })
    }
}

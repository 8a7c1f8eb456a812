//! `present_files`: adds deliverables to the thread's artifacts.

use std::sync::{Arc, LazyLock};

use antler_graph::{Context, Recovery, Tool, ToolError, ToolOutput, parse_args, tool_spec};
use antler_model::ToolSpec;
use antler_protocol::{State, ToolCall};
use antler_sandbox::OUTPUTS;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::lenient;
use crate::state::ARTIFACTS;
use crate::tool_names::PRESENT_FILES;

const DESCRIPTION: &str = "Show finished files to the user, who can then view and download them.";

pub(crate) struct PresentFiles;

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// Absolute paths in /mnt/user-data/outputs.
    #[serde(deserialize_with = "lenient::list")]
    filepaths: Vec<String>,
}

#[async_trait]
impl Tool for PresentFiles {
    fn spec(&self) -> &Arc<ToolSpec> {
        static SPEC: LazyLock<Arc<ToolSpec>> = LazyLock::new(|| tool_spec::<Args>(PRESENT_FILES, DESCRIPTION));
        &SPEC
    }

    fn recovery(&self) -> Recovery {
        Recovery::Repeat
    }

    async fn call(&self, call: &ToolCall, _: &State, _: &Context) -> Result<ToolOutput, ToolError> {
        let Args { filepaths } = parse_args(call)?;
        Ok(
            match filepaths
                .iter()
                .map(|path| in_outputs(path).ok_or(path))
                .collect::<Result<Vec<_>, _>>()
            {
                Ok(paths) if paths.is_empty() => ToolOutput::failure("name at least one file"),
                Ok(paths) => ToolOutput::text("The user can now see the files.").writing(ARTIFACTS.write(&paths)),
                Err(path) => ToolOutput::failure(format!("{path} is not in {OUTPUTS}; copy it there first")),
            },
        )
    }
}

/// `path` without `.`, `..` and doubled slashes, if it is in the outputs folder.
fn in_outputs(path: &str) -> Option<String> {
    let mut names = Vec::new();
    for name in path.strip_prefix('/')?.split('/') {
        match name {
            "" | "." => {}
            ".." => _ = names.pop()?,
            name => names.push(name),
        }
    }
    let path = format!("/{}", names.join("/"));
    path.strip_prefix(OUTPUTS)?.starts_with('/').then_some(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_normalised_before_they_are_judged() {
        assert_eq!(
            in_outputs("/mnt/user-data/workspace/../outputs//./a.md").unwrap(),
            "/mnt/user-data/outputs/a.md"
        );
        for outside in [
            "/mnt/user-data/outputs/../uploads/a",
            "/mnt/user-data/outputs-x/a",
            OUTPUTS,
            "a.md",
            "/..",
        ] {
            assert_eq!(in_outputs(outside), None, "{outside}");
        }
    }
}

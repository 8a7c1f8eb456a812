//! `present_files`: adds deliverables to the thread's artifacts.

use std::sync::{Arc, LazyLock};

use antler_graph::{Context, Recovery, Tool, ToolError, ToolOutput, parse_args, tool_spec};
use antler_model::ToolSpec;
use antler_protocol::{State, ToolCall};
use antler_sandbox::{OUTPUTS, Sandbox};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::lenient;
use crate::state::ARTIFACTS;
use crate::tool_names::PRESENT_FILES;
use crate::workspace::{absolute_path, thread_files};

const DESCRIPTION: &str = "Show finished files to the user, who can then view and download them.";

pub(crate) struct PresentFiles {
    pub(crate) sandbox: Sandbox,
}

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// Files in /mnt/user-data/outputs.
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

    async fn call(&self, call: &ToolCall, _: &State, context: &Context) -> Result<ToolOutput, ToolError> {
        let Args { filepaths } = parse_args(call)?;
        if filepaths.is_empty() {
            return Ok(ToolOutput::error("name at least one file"));
        }
        let files = thread_files(&self.sandbox, context);
        let mut paths = Vec::new();
        for given in &filepaths {
            let Some(path) = in_outputs(given) else {
                return Ok(ToolOutput::error(format!(
                    "{given} is not in {OUTPUTS}; copy it there first"
                )));
            };
            if let Err(error) = files.open(&path).await {
                return Ok(ToolOutput::error(format!("{error}, so no file was presented")));
            }
            paths.push(path);
        }
        Ok(ToolOutput::text("The user can now see the files.").writing(ARTIFACTS.write(&paths)))
    }
}

/// The absolute form of `path`, if it is in the outputs folder.
fn in_outputs(path: &str) -> Option<String> {
    let path = absolute_path(path);
    let is_inside = path.strip_prefix(OUTPUTS)?.starts_with('/');
    is_inside.then_some(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_normalised_before_they_are_checked() {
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

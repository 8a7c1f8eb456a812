//! The tools that work in a thread's folders.

mod arguments;
mod bash;
mod glob;
mod grep;
mod ls;
mod nearest_text;
mod read_file;
mod str_replace;
mod write_file;

use std::error::Error;
use std::sync::Arc;

use antler_config::{AppConfig, ToolConfig};
use antler_graph::{Context, Recovery, Tool, ToolError, ToolOutput, parse_args};
use antler_model::ToolSpec;
use antler_protocol::{State, ToolCall};
use antler_sandbox::{Found, Sandbox, Workspace};
use async_trait::async_trait;
use serde::de::DeserializeOwned;

pub(crate) use self::bash::Reporter;
use crate::documents::Documents;
use crate::workspace::thread_files;

/// Builds the sandbox tool for an entry of `tools`. Returns `None` for any other tool, and for `bash` if the shell is
/// unavailable.
pub(crate) fn configured_tool(
    tool: &ToolConfig,
    config: &AppConfig,
    sandbox: &Sandbox,
    documents: &Arc<Documents>,
) -> Option<Arc<dyn Tool>> {
    let limits = &config.sandbox;
    let max_results = tool.max_results;
    let documents = documents.clone();
    let conversion_timeout = config.uploads.conversion_timeout;
    Some(match tool.sandbox_tool()? {
        "ls" => bind(
            ls::Ls {
                max_chars: limits.ls_output_max_chars,
            },
            sandbox,
        ),
        "read_file" => bind(
            read_file::ReadFile::new(limits.read_file_output_max_chars, documents, conversion_timeout),
            sandbox,
        ),
        "write_file" => bind(write_file::WriteFile, sandbox),
        "str_replace" => bind(str_replace::StrReplace, sandbox),
        "glob" => bind(glob::Glob { max_results }, sandbox),
        "grep" => bind(
            grep::Grep {
                max_results,
                documents,
                conversion_timeout,
            },
            sandbox,
        ),
        "bash" if shell_is_available(config, sandbox) => Arc::new(bash::Bash::new(limits, sandbox)),
        _ => return None,
    })
}

pub(crate) fn shell_is_available(config: &AppConfig, sandbox: &Sandbox) -> bool {
    sandbox.shell_is_available(config.sandbox.allow_host_bash)
}

/// The text of a result, or the reason why the tool failed. The model gets either one.
type ToolResult = Result<String, Box<dyn Error + Send + Sync>>;

/// A tool that needs nothing but its arguments and the thread's files.
trait FileTool: Send + Sync + 'static {
    type Args: DeserializeOwned + Send;
    const RECOVERY: Recovery;

    fn spec(&self) -> &Arc<ToolSpec>;

    fn run(&self, args: Self::Args, files: Workspace) -> impl Future<Output = ToolResult> + Send;
}

struct SandboxedTool<T> {
    tool: T,
    sandbox: Sandbox,
}

fn bind(tool: impl FileTool, sandbox: &Sandbox) -> Arc<dyn Tool> {
    Arc::new(SandboxedTool {
        tool,
        sandbox: sandbox.clone(),
    })
}

#[async_trait]
impl<T: FileTool> Tool for SandboxedTool<T> {
    fn spec(&self) -> &Arc<ToolSpec> {
        self.tool.spec()
    }

    fn recovery(&self) -> Recovery {
        T::RECOVERY
    }

    async fn call(&self, call: &ToolCall, _: &State, context: &Context) -> Result<ToolOutput, ToolError> {
        let outcome = self
            .tool
            .run(parse_args(call)?, thread_files(&self.sandbox, context))
            .await;
        Ok(outcome.map_or_else(ToolOutput::error, ToolOutput::text))
    }
}

/// Formats a search's result: the count, then one line for each item. `line` formats an item, given its number.
fn search_report<T>(found: &Found<T>, line: impl Fn(usize, &T) -> String) -> String {
    let mut heading = match found.items.len() {
        0 => "No matches".to_owned(),
        1 => "Found 1 match".to_owned(),
        count => format!("Found {count} matches"),
    };
    if found.truncated {
        heading += " before the search reached its limit; narrow the path or the pattern to see the rest";
    }
    let lines = (1..).zip(&found.items).map(|(number, item)| line(number, item));
    let skipped = (!found.skipped.is_empty()).then(|| format!("[{}]", found.skipped));
    [heading]
        .into_iter()
        .chain(lines)
        .chain(skipped)
        .collect::<Vec<_>>()
        .join("\n")
}

//! `read_file`: the text of a file, or some of its lines.

use std::sync::{Arc, LazyLock};

use antler_graph::Recovery;
use antler_model::ToolSpec;
use antler_sandbox::{Excerpt, ExcerptEnd, ThreadFiles};
use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::labelled_spec;
use super::{FileTool, ToolResult};
use crate::tools::lenient;

const DESCRIPTION: &str = "Read a text file, whole or a range of its lines, without line numbers. \
    A long result is cut, with a note that names the line to continue from. \
    It cannot read binary formats such as PDF, Office files or images.";

static SPEC: LazyLock<Arc<ToolSpec>> = LazyLock::new(|| labelled_spec::<Args>("read_file", DESCRIPTION));

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    /// The file's absolute path.
    path: String,
    /// The first line to read, counted from 1.
    #[serde(default, deserialize_with = "lenient::optional")]
    start_line: Option<usize>,
    /// The last line to read. Omit it to read to the end.
    #[serde(default, deserialize_with = "lenient::optional")]
    end_line: Option<usize>,
}

pub(super) struct ReadFile {
    pub(super) max_chars: usize,
}

impl FileTool for ReadFile {
    type Args = Args;
    const RECOVERY: Recovery = Recovery::Repeat;

    fn spec(&self) -> &Arc<ToolSpec> {
        &SPEC
    }

    async fn run(&self, args: Args, files: ThreadFiles) -> ToolResult {
        let first = args.start_line.map_or(1, |line| line.max(1));
        let last = args.end_line.unwrap_or(usize::MAX);
        if last < first {
            return Err(format!("end_line {last} comes before start_line {first}").into());
        }
        let limit = self.max_chars;
        let Excerpt { text, end } = files.read_lines(&args.path, first..=last, limit).await?;
        match end {
            ExcerptEnd::Complete if text.is_empty() => Ok("(empty)".to_owned()),
            ExcerptEnd::Complete => Ok(text),
            ExcerptEnd::BeforeLine(next) => {
                Ok(format!("{text}[Truncated at the limit of {limit} characters. Continue with start_line={next}.]"))
            }
            ExcerptEnd::WithinLine(line) => Ok(format!(
                "{text}\n[Truncated: line {line} alone is over the limit of {limit} characters, and this tool cannot \
                 show the rest of it. Any further lines begin at start_line={}.]",
                line + 1
            )),
            ExcerptEnd::PastLastLine(line) => {
                Err(format!("{} ends at line {line}, before start_line {first}", args.path).into())
            }
        }
    }
}

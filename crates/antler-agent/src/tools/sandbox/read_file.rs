//! `read_file`: reads a file, or a range of its lines.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use antler_convert::is_document;
use antler_graph::Recovery;
use antler_model::ToolSpec;
use antler_sandbox::{Excerpt, ExcerptEnd, TextEncoding, Workspace};
use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::{encoding, labelled_spec, with_description};
use super::{FileTool, ToolResult};
use crate::documents::Documents;
use crate::tools::lenient;

const UNDECODABLE_NOTE: &str = "[Some bytes are not valid in the encoding used, and are shown as \u{fffd}. Read the file \
    again with its `encoding`, such as windows-1252, gbk or shift_jis.]";

static BASE_SPEC: LazyLock<Arc<ToolSpec>> = LazyLock::new(|| labelled_spec::<Args>("read_file", ""));

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    path: String,
    /// The first line to read, counted from 1.
    #[serde(default, deserialize_with = "lenient::optional")]
    start_line: Option<usize>,
    /// The last line to read. Omit it to read to the end.
    #[serde(default, deserialize_with = "lenient::optional")]
    end_line: Option<usize>,
    /// Put each line's number and a tab before it.
    #[serde(default, deserialize_with = "lenient::optional")]
    line_numbers: Option<bool>,
    /// The file's encoding, if it is not UTF-8.
    #[serde(default, deserialize_with = "lenient::optional")]
    encoding: Option<String>,
}

pub(super) struct ReadFile {
    spec: Arc<ToolSpec>,
    max_chars: usize,
    documents: Arc<Documents>,
    conversion_timeout: Duration,
}

impl ReadFile {
    pub(super) fn new(max_chars: usize, documents: Arc<Documents>, conversion_timeout: Duration) -> Self {
        let description = format!(
            "Read a text file, whole or a range of its lines. A result is cut after {max_chars} characters, with a note \
             that names the line to continue from. PDF, Word, Excel and PowerPoint files are read as Markdown. It \
             cannot read images."
        );
        Self {
            spec: with_description(&BASE_SPEC, description),
            max_chars,
            documents,
            conversion_timeout,
        }
    }
}

impl FileTool for ReadFile {
    type Args = Args;
    const RECOVERY: Recovery = Recovery::Repeat;

    fn spec(&self) -> &Arc<ToolSpec> {
        &self.spec
    }

    async fn run(&self, args: Args, files: Workspace) -> ToolResult {
        let first = args.start_line.map_or(1, |line| line.max(1));
        let last = args.end_line.unwrap_or(usize::MAX);
        if last < first {
            return Err(format!("end_line {last} comes before start_line {first}").into());
        }
        let limit = self.max_chars;
        let is_converted = is_document(&args.path) && files.has_document_signature(&args.path).await?;
        let Excerpt { mut text, end } = if is_converted {
            let markdown = self.documents.text(&files, &args.path, self.conversion_timeout).await?;
            let read = move || Excerpt::read(markdown.as_bytes(), first..=last, limit, TextEncoding::default());
            tokio::task::spawn_blocking(read)
                .await?
                .map_err(|error| format!("{} {error}", args.path))?
        } else {
            files
                .read_lines(&args.path, first..=last, limit, encoding(args.encoding.as_deref())?)
                .await?
        };
        let has_undecodable = !is_converted && text.contains(char::REPLACEMENT_CHARACTER);
        if args.line_numbers == Some(true) {
            let lines = (first..=usize::MAX).zip(text.split_inclusive('\n'));
            text = lines.map(|(number, line)| format!("{number}\t{line}")).collect();
        }
        match end {
            ExcerptEnd::Complete if text.is_empty() => return Ok("(empty)".to_owned()),
            ExcerptEnd::Complete => {}
            ExcerptEnd::BeforeLine(next) => {
                text += &format!("[Truncated at the limit of {limit} characters. Continue with start_line={next}.]");
            }
            ExcerptEnd::WithinLine(line) => {
                text += &format!(
                    "\n[Truncated: line {line} alone is over the limit of {limit} characters, and this tool cannot show \
                     the rest of it. Any further lines begin at start_line={}.]",
                    line + 1
                );
            }
            ExcerptEnd::PastLastLine(line) => {
                return Err(format!("{} ends at line {line}, before start_line {first}", args.path).into());
            }
        }
        if has_undecodable {
            if !text.ends_with('\n') {
                text.push('\n');
            }
            text += UNDECODABLE_NOTE;
        }
        Ok(text)
    }
}

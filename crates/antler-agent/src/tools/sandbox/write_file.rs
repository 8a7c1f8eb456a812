//! `write_file`: creates, overwrites or appends to a file.

use std::sync::{Arc, LazyLock};

use antler_graph::Recovery;
use antler_model::ToolSpec;
use antler_sandbox::Workspace;
use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::{encoding, labelled_spec};
use super::{FileTool, ToolResult};
use crate::tools::lenient;

const DESCRIPTION: &str = "Write a text file, creating its folders. \
    Unless `append` is true, this replaces all that the file held. \
    To write a long file in parts, set `append` on every call after the first, and send one part per reply.";

static SPEC: LazyLock<Arc<ToolSpec>> = LazyLock::new(|| labelled_spec::<Args>("write_file", DESCRIPTION));

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    path: String,
    /// The text, exactly as it should be stored.
    content: String,
    /// Add to the end of the file instead of replacing it.
    #[serde(default, deserialize_with = "lenient::optional")]
    append: Option<bool>,
    /// This argument is rarely needed, so it is omitted from the schema. If an append fails because the file is not
    /// UTF-8, the error message tells the model to pass `encoding`.
    #[schemars(skip)]
    #[serde(default, deserialize_with = "lenient::optional")]
    encoding: Option<String>,
}

pub(super) struct WriteFile;

impl FileTool for WriteFile {
    type Args = Args;
    const RECOVERY: Recovery = Recovery::ReportUnknown;

    fn spec(&self) -> &Arc<ToolSpec> {
        &SPEC
    }

    async fn run(&self, args: Args, files: Workspace) -> ToolResult {
        let encoding = encoding(args.encoding.as_deref())?;
        if args.append == Some(true) {
            files.append(&args.path, args.content, encoding).await?;
            return Ok("OK".to_owned());
        }
        // The result mentions replaced content, so that a model that forgot `append` notices what it lost.
        Ok(match files.write_text(&args.path, args.content, encoding).await? {
            0 => "OK".to_owned(),
            bytes => format!("OK. This replaced the {bytes} bytes that the file held."),
        })
    }
}

//! Argument handling that the sandbox tools share.

use std::sync::Arc;

use antler_graph::tool_spec;
use antler_model::ToolSpec;
use antler_sandbox::{TextEncoding, UnknownEncoding, WORKSPACE};
use schemars::JsonSchema;

/// Describes a tool that takes a `description` label, and then `Args`. Only frontends read the label, so a missing or
/// malformed one never fails a call.
pub(super) fn labelled_spec<Args: JsonSchema>(name: &str, description: &str) -> Arc<ToolSpec> {
    #[derive(JsonSchema)]
    #[expect(dead_code, reason = "only the schema is used")]
    struct Labelled<Args> {
        /// A few words on why you make this call, shown to the user.
        description: Option<String>,
        #[serde(flatten)]
        args: Args,
    }
    tool_spec::<Labelled<Args>>(name, description)
}

/// Copies `spec` with another description, so that a schema need not be generated again for each run.
pub(super) fn with_description(spec: &ToolSpec, description: String) -> Arc<ToolSpec> {
    Arc::new(ToolSpec {
        name: spec.name.clone(),
        description,
        parameters: spec.parameters.clone(),
    })
}

/// Reads an `encoding` argument, which is UTF-8 if it is absent or blank.
pub(super) fn encoding(name: Option<&str>) -> Result<TextEncoding, UnknownEncoding> {
    name.filter(|name| !name.trim().is_empty())
        .map_or(Ok(TextEncoding::default()), str::parse)
}

/// The default of a search tool's `path` argument.
pub(super) fn workspace() -> String {
    WORKSPACE.to_owned()
}

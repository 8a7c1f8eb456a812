//! Records the features that a server has rejected, so that later requests omit them.
//!
//! Gateways and compatible servers support different parts of a vendor's API, and only their errors say which.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::{ModelError, ToolSpec};

/// The known provider limits on the number of tools in a request.
const KNOWN_TOOL_LIMITS: [usize; 4] = [512, 256, 128, 64];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct ServerLimits {
    /// The server has chat completions, but not the Responses API.
    pub(crate) no_responses_api: bool,
    /// The server does not know Anthropic's `thinking.block_binding`, or its beta header.
    pub(crate) no_block_binding: bool,
    /// The server gives no reasoning summaries, which OpenAI restricts to verified organisations.
    pub(crate) no_reasoning_summary: bool,
    pub(crate) max_tools: Option<usize>,
    /// The names of the tools whose schemas the server refused.
    pub(crate) refused_schemas: BTreeSet<String>,
}

impl ServerLimits {
    /// Records the limit that `error` reveals about a request with these `tools`. Returns whether the limit is new.
    pub(crate) fn learn(&mut self, error: &ModelError, tools: &[Arc<ToolSpec>]) -> bool {
        let ModelError::Refused {
            status: 400 | 422,
            message,
        } = error
        else {
            return false;
        };
        let before = self.clone();
        let lowercase = message.to_lowercase();
        let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| lowercase.contains(phrase));
        if mentions(&["block_binding", "thinking-binding", "anthropic-beta", "beta flag"]) {
            self.no_block_binding = true;
        } else if mentions(&["reasoning.summary", "reasoning summaries"]) {
            self.no_reasoning_summary = true;
        } else if mentions(&["tool", "function"]) {
            if mentions(&["too long", "too many", "maximum", "at most"]) {
                let is_exceeded_and_named =
                    |limit: &usize| *limit < tools.len() && message.contains(&limit.to_string());
                self.max_tools = KNOWN_TOOL_LIMITS
                    .into_iter()
                    .find(is_exceeded_and_named)
                    .or(self.max_tools);
            }
            if self.max_tools == before.max_tools && mentions(&["schema", "parameters"]) {
                // If the error names no tool, any of them may be the cause.
                let refused = tool_named_in(message, tools).map_or(tools, std::slice::from_ref);
                self.refused_schemas
                    .extend(refused.iter().map(|tool| tool.name.clone()));
            }
        }
        *self != before
    }
}

/// The tool that an error names, either in quotes or by its position, as in `tools.9` or `function_declarations[9]`.
fn tool_named_in<'a>(message: &str, tools: &'a [Arc<ToolSpec>]) -> Option<&'a Arc<ToolSpec>> {
    let at_position = |prefix: &str| {
        let (_, rest) = message.split_once(prefix)?;
        let digits = rest.split(|character: char| !character.is_ascii_digit()).next()?;
        tools.get(digits.parse::<usize>().ok()?)
    };
    let quoted = || {
        let mut quotations = message.split(['\'', '"']).skip(1).step_by(2);
        quotations.find_map(|name| tools.iter().find(|tool| tool.name == name))
    };
    // The first prefix lacks its `d`, so that it matches both `function_declarations[` and `functionDeclarations[`.
    ["eclarations[", "tools[", "tools."]
        .into_iter()
        .find_map(at_position)
        .or_else(quoted)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::tool;

    fn learned_from(message: &str) -> ServerLimits {
        let tools = Vec::from_iter((0..150).map(|number| tool(&format!("tool{number}"))));
        let error = ModelError::Refused {
            status: 400,
            message: message.to_owned(),
        };
        let mut limits = ServerLimits::default();
        assert_eq!(limits.learn(&error, &tools), limits != ServerLimits::default());
        assert!(!limits.learn(&error, &tools), "the same refusal teaches nothing more");
        limits
    }

    #[test]
    fn a_schema_error_identifies_its_tool() {
        for message in [
            "tools.9.custom.input_schema: JSON schema is invalid",
            "Invalid schema for function 'tool9': array schema missing items",
            "GenerateContentRequest.tools[0].function_declarations[9].parameters.properties: should be non-empty",
        ] {
            assert_eq!(
                Vec::from_iter(learned_from(message).refused_schemas),
                ["tool9"],
                "{message}"
            );
        }
        assert_eq!(learned_from("a tool has an invalid schema").refused_schemas.len(), 150);
    }

    #[test]
    fn other_limits_are_read_from_their_errors() {
        assert_eq!(
            learned_from("Invalid 'tools': array too long. Expected maximum length 128").max_tools,
            Some(128)
        );
        assert!(learned_from("thinking.block_binding: Extra inputs are not permitted").no_block_binding);
        assert!(
            learned_from("Your organization must be verified to generate reasoning summaries").no_reasoning_summary
        );
        assert_eq!(learned_from("Your credit balance is too low"), ServerLimits::default());
    }
}

//! Moves a long tool result to a file in the workspace. The model gets the start, the end, and how to read the rest.

use std::sync::Arc;

use antler_config::{AppConfig, is_sandbox_tool};
use antler_graph::{Context, Middleware, NextTool, ToolError, ToolOutput};
use antler_protocol::text::{head, tail};
use antler_protocol::{Content, State, ToolCall};
use antler_sandbox::{FileError, Sandbox, WORKSPACE};
use async_trait::async_trait;
use serde_json::json;

use crate::prompts::{self, fill};
use crate::workspace::thread_files;

pub(super) const SAVED_RESULTS_FOLDER: &str = ".tool-results";
/// The line width of the wrapped copy, which is made when a line is too long for `read_file`.
const WRAP_CHARS: usize = 1000;

pub(crate) struct LongResults {
    config: Arc<AppConfig>,
    /// `None` if the agent has no `read_file` tool, and so could not read a saved result.
    sandbox: Option<Sandbox>,
}

#[async_trait]
impl Middleware for LongResults {
    fn name(&self) -> &'static str {
        "LongResultsMiddleware"
    }

    async fn wrap_tool_call(
        &self,
        call: &ToolCall,
        state: &State,
        context: &Context,
        next: NextTool<'_>,
    ) -> Result<ToolOutput, ToolError> {
        let output = next.run(call, state, context).await?;
        let text = output.content.text();
        if !self.limit_for(&call.name).is_some_and(|limit| is_longer(&text, limit)) {
            return Ok(output);
        }
        let mut shortened = None;
        if let Some(sandbox) = &self.sandbox {
            let saved = self.save(&text, sandbox, context).await;
            shortened = saved
                .inspect_err(|error| tracing::warn!("a long result could not be saved: {error}"))
                .ok();
        }
        Ok(match shortened.or_else(|| self.clip(&text)) {
            Some(shortened) => ToolOutput {
                content: with_text(output.content, shortened),
                ..output
            },
            None => output,
        })
    }
}

impl LongResults {
    pub(crate) fn new(config: Arc<AppConfig>, sandbox: Option<Sandbox>) -> Self {
        Self { config, sandbox }
    }

    /// The length above which a result of `tool` is shortened. The sandbox's tools are exempt, as they have their own
    /// limits.
    fn limit_for(&self, tool: &str) -> Option<usize> {
        let config = &self.config.tool_output;
        let limit = config
            .tool_overrides
            .get(tool)
            .copied()
            .unwrap_or(config.externalize_min_chars);
        let is_exempt = is_sandbox_tool(tool) || config.exempt_tools.iter().any(|name| name == tool);
        if limit == 0 || is_exempt {
            return None;
        }
        // A result that fits in the preview would not get any shorter.
        let preview_chars = config.preview_head_chars.saturating_add(config.preview_tail_chars);
        Some(limit.max(preview_chars))
    }

    /// Writes the result to a file, and returns the preview that replaces it.
    async fn save(&self, text: &str, sandbox: &Sandbox, context: &Context) -> Result<String, FileError> {
        let config = &self.config;
        let files = thread_files(sandbox, context);
        // The file is named after the task id, because the call's id comes from the provider and need not be unique.
        let stem = format!(
            "{WORKSPACE}/{SAVED_RESULTS_FOLDER}/{}",
            head(&context.task().task_id.simple().to_string(), 12)
        );
        let path = format!("{stem}.txt");
        files.write(&path, text).await?;

        // One character of `read_file`'s limit is left for the line break.
        let max_line_chars = config.sandbox.read_file_output_max_chars.saturating_sub(1).max(1);
        let has_overlong_line = text.lines().any(|line| is_longer(line, max_line_chars));
        let wrapped = has_overlong_line.then(|| wrap(text, max_line_chars.min(WRAP_CHARS)));
        let (readable_path, readable) = match &wrapped {
            Some(wrapped) => {
                let path = format!("{stem}.wrapped.txt");
                files.write(&path, wrapped.as_str()).await?;
                (path, wrapped.as_str())
            }
            None => (path.clone(), text),
        };
        let head_chars = config.tool_output.preview_head_chars;
        let tail_chars = config.tool_output.preview_tail_chars;
        let next_line = head(readable, head_chars).matches('\n').count() + 1;
        Ok(fill(
            prompts::RESULT_SAVED,
            &[
                ("start", head(text, head_chars)),
                ("end", tail(text, tail_chars)),
                ("chars", &text.chars().count().to_string()),
                ("path", &path),
                ("readable", &readable_path),
                ("next", &next_line.to_string()),
                ("lines", &readable.lines().count().to_string()),
            ],
        ))
    }

    /// Shortens a result that could not be saved. The removed text is lost, so this keeps more than a preview does.
    fn clip(&self, text: &str) -> Option<String> {
        let limit = self.config.tool_output.fallback_max_chars;
        if limit == 0 || !is_longer(text, limit) {
            return None;
        }
        let tail_chars = limit / 4;
        let ends = [
            ("start", head(text, limit - tail_chars)),
            ("end", tail(text, tail_chars)),
        ];
        Some(fill(prompts::CLIPPED, &ends))
    }
}

/// Whether `text` has more than `chars` characters. It avoids counting them all, because `text` may be very long.
fn is_longer(text: &str, chars: usize) -> bool {
    text.len() > chars && head(text, chars).len() < text.len()
}

fn wrap(text: &str, width: usize) -> String {
    let mut wrapped = String::with_capacity(text.len() + text.len() / width);
    for mut line in text.split_inclusive('\n') {
        while is_longer(line.trim_end_matches('\n'), width) {
            let (piece, rest) = line.split_at(head(line, width).len());
            wrapped.extend([piece, "\n"]);
            line = rest;
        }
        wrapped.push_str(line);
    }
    wrapped
}

/// Replaces the text of `content`, and keeps its images and other blocks.
fn with_text(content: Content, text: String) -> Content {
    let Content::Blocks(mut blocks) = content else {
        return text.into();
    };
    blocks.retain(|block| !block.is_string() && block["type"] != "text");
    blocks.insert(0, json!({"type": "text", "text": text}));
    blocks.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrapping_only_adds_line_breaks() {
        assert_eq!(wrap("ab\n鹿鹿鹿鹿鹿\n\nabcd", 2), "ab\n鹿鹿\n鹿鹿\n鹿\n\nab\ncd");
    }

    #[test]
    fn an_image_stays_beside_the_shortened_text() {
        let image = json!({"type": "image", "base64": "AAAA"});
        let blocks = vec![json!("long"), image.clone(), json!({"type": "text", "text": "longer"})];
        let expected = vec![json!({"type": "text", "text": "short"}), image];
        assert_eq!(with_text(blocks.into(), "short".to_owned()), expected.into());
    }
}

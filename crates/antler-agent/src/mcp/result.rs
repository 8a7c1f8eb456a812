//! Turns an MCP tool's result into text for the model. Images and other binary content are saved as files in the
//! workspace, where they cost no tokens until the agent views them.

use std::error::Error;

use antler_graph::ToolOutput;
use antler_sandbox::{WORKSPACE, Workspace};
use base64::prelude::{BASE64_STANDARD, Engine};
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::Value;
use uuid::Uuid;

pub(super) async fn to_output(result: CallToolResult, files: &Workspace) -> ToolOutput {
    let texts = Vec::from_iter(result.content.iter().filter_map(|block| match block {
        ContentBlock::Text(text) => Some(text.text.as_str()),
        _ => None,
    }));
    let structured = result
        .structured_content
        .filter(|structured| !is_repeated_in(structured, &texts));
    let mut parts = Vec::new();
    for block in result.content {
        parts.push(describe(block, files).await);
    }
    parts.extend(structured.map(|json| json.to_string()));
    parts.retain(|part| !part.is_empty());
    let text = parts.join("\n");
    match result.is_error {
        Some(true) => ToolOutput::error(text),
        _ if text.is_empty() => ToolOutput::text("(no output)"),
        _ => ToolOutput::text(text),
    }
}

/// Whether the text blocks hold the structured content already, as the protocol recommends. The Python SDK wraps a
/// value that is not an object as `{"result": value}`, and writes each item of a list as a separate block.
fn is_repeated_in(structured: &Value, texts: &[&str]) -> bool {
    let represents = |value: &Value, text: &str| {
        value == text || serde_json::from_str::<Value>(text).is_ok_and(|parsed| parsed == *value)
    };
    let is_in_one_block = |value| texts.iter().any(|text| represents(value, text));
    let has_one_block_per_item = |items: &Vec<Value>| {
        !items.is_empty()
            && items.len() == texts.len()
            && items.iter().zip(texts).all(|(item, text)| represents(item, text))
    };
    let wrapped = structured
        .as_object()
        .filter(|fields| fields.len() == 1)
        .and_then(|fields| fields.get("result"));
    is_in_one_block(structured)
        || wrapped.is_some_and(|value| is_in_one_block(value) || value.as_array().is_some_and(has_one_block_per_item))
}

async fn describe(block: ContentBlock, files: &Workspace) -> String {
    let (base64, mime_type) = match block {
        ContentBlock::Text(text) => return text.text,
        ContentBlock::ResourceLink(link) => return format!("[{}]({})", link.name, link.uri),
        ContentBlock::Image(image) => (image.data, Some(image.mime_type)),
        ContentBlock::Audio(audio) => (audio.data, Some(audio.mime_type)),
        ContentBlock::Resource(embedded) => match embedded.resource {
            ResourceContents::TextResourceContents { uri, text, .. } => return format!("{uri}:\n{text}"),
            ResourceContents::BlobResourceContents { blob, mime_type, .. } => (blob, mime_type),
            _ => return "(a resource of an unknown kind)".to_owned(),
        },
        _ => return "(content of an unknown kind)".to_owned(),
    };
    let mime_type = mime_type.as_deref().unwrap_or("application/octet-stream");
    match save(base64, mime_type, files).await {
        Ok(path) => format!("A file of type {mime_type} was saved as {path}"),
        Err(error) => format!("A file of type {mime_type} could not be saved: {error}"),
    }
}

async fn save(base64: String, mime_type: &str, files: &Workspace) -> Result<String, Box<dyn Error + Send + Sync>> {
    let bytes = tokio::task::spawn_blocking(move || BASE64_STANDARD.decode(base64)).await??;
    let random_id: u32 = Uuid::new_v4().as_fields().0;
    let path = format!("{WORKSPACE}/mcp/{random_id:08x}.{}", extension(mime_type));
    files.write(&path, bytes).await?;
    Ok(path)
}

fn extension(mime_type: &str) -> &str {
    let known = mime_guess::get_mime_extensions_str(mime_type).unwrap_or_default();
    // The list is alphabetical, so its first extension may be a rare one, such as `jfif` for `image/jpeg`. The
    // usual extension is the end of the MIME type, except for `application/octet-stream`, `audio/mpeg` and
    // `text/plain`.
    let usual = known
        .iter()
        .find(|extension| mime_type.ends_with(**extension) || ["bin", "mp3", "txt"].contains(extension));
    usual.or(known.first()).unwrap_or(&"bin")
}

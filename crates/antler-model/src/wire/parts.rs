//! Reads a message's content blocks, whichever client spelled them, as text, images and PDFs.

use std::borrow::Cow;
use std::fmt;

use antler_protocol::Content;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Serialize, Serializer};
use serde_json::Value;

pub(super) const PDF: &str = "application/pdf";

#[derive(Debug, PartialEq)]
pub(super) enum Part<'a> {
    Text(Cow<'a, str>),
    Image { source: Source<'a>, detail: Option<&'a str> },
    Pdf { source: Source<'a>, name: &'a str },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Source<'a> {
    Base64 { mime: &'a str, data: &'a str },
    Url(&'a str),
}

/// The parts that say something. An attachment becomes a note unless the model `takes` it.
pub(super) fn parts<'a>(content: &'a Content, takes: impl Fn(&Part<'_>) -> bool) -> impl Iterator<Item = Part<'a>> {
    let (text, blocks) = match content {
        Content::Text(text) => (Some(Part::Text(text.into())), &[][..]),
        Content::Blocks(blocks) => (None, &blocks[..]),
    };
    let blocks = blocks.iter().filter_map(move |block| read(block, &takes));
    text.into_iter().chain(blocks).filter(|part| !matches!(part, Part::Text(text) if text.trim().is_empty()))
}

/// The content as one text, with a note for each attachment.
pub(super) fn flattened(content: &Content) -> Cow<'_, str> {
    if let Content::Text(text) = content {
        return text.into();
    }
    let texts =
        parts(content, |_| false).filter_map(|part| if let Part::Text(text) = part { Some(text) } else { None });
    texts.collect::<Vec<_>>().join("\n").into()
}

fn read<'a>(block: &'a Value, takes: impl Fn(&Part<'_>) -> bool) -> Option<Part<'a>> {
    if let Some(text) = first_text([block, &block["text"]]) {
        return Some(Part::Text(text.into()));
    }
    let kind = block["type"].as_str().unwrap_or_default();
    let is_image = matches!(kind, "image" | "image_url" | "input_image");
    if !is_image
        && !matches!(kind, "file" | "input_file" | "document" | "text-plain" | "audio" | "input_audio" | "video")
    {
        // Reasoning and tool calls in a history that was imported from elsewhere.
        return None;
    }
    let name = first_text([
        &block["filename"],
        &block["file"]["filename"],
        &block["metadata"]["filename"],
        &block["metadata"]["name"],
    ]);
    let part = source(block).and_then(|source| match source {
        _ if is_image => Some(Part::Image { source, detail: block["image_url"]["detail"].as_str() }),
        Source::Base64 { mime, .. } if mime.starts_with("image/") => Some(Part::Image { source, detail: None }),
        Source::Base64 { mime, data } if mime.starts_with("text/") => {
            Some(Part::Text(encoding_rs::UTF_8.decode(&BASE64_STANDARD.decode(data).ok()?).0.into_owned().into()))
        }
        Source::Base64 { mime, .. } if mime != PDF => None,
        _ => Some(Part::Pdf { source, name: name.unwrap_or("document.pdf") }),
    });
    let note = || {
        let name = name.map(|name| format!(" ({name})")).unwrap_or_default();
        let what = if is_image { "An image" } else { "A file" };
        Part::Text(format!("[{what}{name} is attached here, but this model cannot view it.]").into())
    };
    Some(part.filter(|part| matches!(part, Part::Text(_)) || takes(part)).unwrap_or_else(note))
}

fn source(block: &Value) -> Option<Source<'_>> {
    let (image_url, nested) = (&block["image_url"], &block["source"]);
    let url = first_text([image_url, &image_url["url"], &block["url"], &nested["url"]]);
    let data = first_text([
        &block["data"],
        &block["base64"],
        &block["file_data"],
        &block["file"]["file_data"],
        &nested["data"],
    ]);
    if let Some((mime, data)) = url.or(data)?.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,")) {
        return Some(Source::Base64 { mime, data });
    }
    let mime = first_text([&block["mime_type"], &block["mimeType"], &nested["media_type"]]);
    url.map(Source::Url).or_else(|| Some(Source::Base64 { mime: mime?, data: data? }))
}

fn first_text<const N: usize>(candidates: [&Value; N]) -> Option<&str> {
    candidates.into_iter().find_map(Value::as_str)
}

/// As a URL, which for inline bytes is a `data:` one.
impl fmt::Display for Source<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Base64 { mime, data } => write!(f, "data:{mime};base64,{data}"),
            Self::Url(url) => f.write_str(url),
        }
    }
}

impl Serialize for Source<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_spelling_of_an_attachment_is_understood() {
        let image = || Part::Image { source: Source::Base64 { mime: "image/png", data: "AA==" }, detail: None };
        let pdf = || Part::Pdf { source: Source::Base64 { mime: PDF, data: "AA==" }, name: "a.pdf" };
        for (block, expected) in [
            (json!({"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}}), image()),
            (json!({"type": "image_url", "image_url": "data:image/png;base64,AA=="}), image()),
            (json!({"type": "image", "mimeType": "image/png", "data": "AA=="}), image()),
            (json!({"type": "image", "source_type": "base64", "mime_type": "image/png", "data": "AA=="}), image()),
            (json!({"type": "image", "mime_type": "image/png", "base64": "AA=="}), image()),
            (json!({"type": "image", "source": {"media_type": "image/png", "data": "AA=="}}), image()),
            (
                json!({"type": "image", "url": "https://h/a"}),
                Part::Image { source: Source::Url("https://h/a"), detail: None },
            ),
            (json!({"type": "file", "mimeType": PDF, "data": "AA==", "metadata": {"filename": "a.pdf"}}), pdf()),
            (
                json!({"type": "file", "file": {"filename": "a.pdf", "file_data": "data:application/pdf;base64,AA=="}}),
                pdf(),
            ),
        ] {
            assert_eq!(read(&block, |_| true), Some(expected), "{block}");
            assert!(flattened(&vec![block].into()).ends_with("this model cannot view it.]"));
        }
    }

    #[test]
    fn text_needs_no_vision() {
        let blocks = vec![
            json!("a"),
            json!({"type": "text", "text": " "}),
            json!({"type": "thinking", "thinking": "hm"}),
            json!({"type": "file", "mime_type": "text/csv", "base64": "Yg=="}),
        ];
        assert_eq!(flattened(&blocks.into()), "a\nb");
    }
}

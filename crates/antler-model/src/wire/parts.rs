//! Reads a message's content blocks, in any client's format, as text, images and PDFs.

use std::borrow::Cow;
use std::fmt;

use antler_config::ModelConfig;
use antler_protocol::Content;
use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use serde::{Serialize, Serializer};
use serde_json::Value;

pub(super) const PDF: &str = "application/pdf";
const IMAGE_BLOCKS: [&str; 3] = ["image", "image_url", "input_image"];
const FILE_BLOCKS: [&str; 7] = [
    "file",
    "input_file",
    "document",
    "text-plain",
    "audio",
    "input_audio",
    "video",
];
/// The base64 prefix and MIME type of each format that providers accept. The type is detected from the prefix, because
/// providers refuse a file whose declared type is wrong.
const FILE_SIGNATURES: [(&str, &str); 5] = [
    ("iVBORw0KGg", "image/png"),
    ("/9j/", "image/jpeg"),
    ("R0lGOD", "image/gif"),
    ("UklGR", "image/webp"),
    ("JVBERi0", PDF),
];

/// The kinds of attachment that a model can view.
#[derive(Clone, Copy, Hash)]
pub(super) struct AttachmentSupport {
    images: bool,
    pdfs: bool,
}

impl AttachmentSupport {
    pub(super) fn of(config: &ModelConfig) -> Self {
        let images = config.supports_vision;
        Self {
            images,
            pdfs: images && config.profile.is_none_or(|profile| profile.pdf),
        }
    }

    pub(super) fn accepts(self, part: &Part<'_>) -> bool {
        match part {
            Part::Text(_) => true,
            Part::Image { .. } => self.images,
            Part::Pdf { .. } => self.pdfs,
        }
    }
}

#[derive(Debug, PartialEq)]
pub(super) enum Part<'a> {
    Text(Cow<'a, str>),
    Image {
        source: Source<'a>,
        detail: Option<&'a str>,
    },
    Pdf {
        source: Source<'a>,
        name: &'a str,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Source<'a> {
    Base64 { mime: &'a str, data: &'a str },
    Url(&'a str),
}

/// Returns the parts that are not blank. An attachment for which `accepts` returns false is replaced by a text note.
pub(super) fn parts<'a>(content: &'a Content, accepts: impl Fn(&Part<'_>) -> bool) -> impl Iterator<Item = Part<'a>> {
    let (text, blocks) = match content {
        Content::Text(text) => (Some(Part::Text(text.into())), &[][..]),
        Content::Blocks(blocks) => (None, &blocks[..]),
    };
    let blocks = blocks.iter().filter_map(move |block| read(block, &accepts));
    text.into_iter()
        .chain(blocks)
        .filter(|part| !matches!(part, Part::Text(text) if text.trim().is_empty()))
}

/// The content as one text, with a note for each attachment.
pub(super) fn to_plain_text(content: &Content) -> Cow<'_, str> {
    if let Content::Text(text) = content {
        return text.into();
    }
    let texts =
        parts(content, |_| false).filter_map(|part| if let Part::Text(text) = part { Some(text) } else { None });
    texts.collect::<Vec<_>>().join("\n").into()
}

fn read<'a>(block: &'a Value, accepts: impl Fn(&Part<'_>) -> bool) -> Option<Part<'a>> {
    let kind = block["type"].as_str().unwrap_or_default();
    let is_image = IMAGE_BLOCKS.contains(&kind);
    if !is_image && !FILE_BLOCKS.contains(&kind) {
        // A block without text is skipped. Such blocks hold reasoning or tool calls, in imported histories.
        return first_text([block, &block["text"]]).map(|text| Part::Text(text.into()));
    }
    let name = first_text([
        &block["filename"],
        &block["file"]["filename"],
        &block["metadata"]["filename"],
        &block["metadata"]["name"],
        &block["extras"]["filename"],
        &block["name"],
        &block["title"],
    ]);
    let text_file = |text: Cow<'a, str>| match name {
        Some(name) => Part::Text(format!("<attached_file name={name:?}>\n{text}\n</attached_file>").into()),
        None => Part::Text(text),
    };
    let image = |source| Part::Image {
        source,
        detail: first_text([&block["image_url"]["detail"], &block["detail"]]),
    };
    let pdf = |source| Part::Pdf {
        source,
        name: name.unwrap_or("document.pdf"),
    };
    let part = inline_text(block).map(text_file).or_else(|| match source(block)? {
        source @ Source::Base64 { mime: PDF, .. } => Some(pdf(source)),
        source @ Source::Base64 { mime, .. } if mime.starts_with("image/") && mime != "image/svg+xml" => {
            Some(image(source))
        }
        Source::Base64 { mime, data } => decode_text(mime, data).map(|text| text_file(text.into())),
        source @ Source::Url(_) => Some(if is_image { image(source) } else { pdf(source) }),
    });
    let note = || {
        let name = name.map(|name| format!(" ({name})")).unwrap_or_default();
        let what = if is_image { "An image" } else { "A file" };
        Part::Text(format!("[{what}{name} is attached here, but this model cannot view it.]").into())
    };
    match part {
        Some(part) if matches!(part, Part::Text(_)) || accepts(&part) => Some(part),
        _ => Some(note()),
    }
}

/// The text of an attachment that is not in base64.
fn inline_text(block: &Value) -> Option<Cow<'_, str>> {
    let source = &block["source"];
    match (source["type"].as_str(), &source["content"]) {
        (Some("text"), _) => return source["data"].as_str().map(Cow::from),
        (Some("content"), Value::String(text)) => return Some(text.into()),
        (Some("content"), Value::Array(blocks)) => {
            return Some(
                Vec::from_iter(blocks.iter().filter_map(|block| block["text"].as_str()))
                    .join("\n")
                    .into(),
            );
        }
        _ => {}
    }
    if let Some(text) = block["text"].as_str() {
        return Some(text.into());
    }
    let (header, text) = location(block)?.strip_prefix("data:")?.split_once(',')?;
    if header.ends_with(";base64") {
        return None;
    }
    Some(percent_encoding::percent_decode_str(text).decode_utf8_lossy())
}

/// Clients give JSON, YAML and source code many different MIME types, so any file without control bytes counts as text.
fn decode_text(mime: &str, base64: &str) -> Option<String> {
    // Command-line encoders wrap their lines, and some clients leave out the padding.
    let compact: Vec<u8> = base64
        .bytes()
        .filter(|byte| !byte.is_ascii_whitespace() && *byte != b'=')
        .collect();
    let bytes = BASE64_STANDARD_NO_PAD.decode(compact).ok()?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let is_binary = |character: char| character < '\t';
    let is_text = mime.starts_with("text/") || !text.contains(is_binary);
    is_text.then(|| text.into_owned())
}

fn source(block: &Value) -> Option<Source<'_>> {
    let location = location(block)?;
    let (declared_mime, data) = match location
        .strip_prefix("data:")
        .and_then(|rest| rest.split_once(";base64,"))
    {
        Some(mime_and_data) => mime_and_data,
        None if url(block).is_some() => return Some(Source::Url(location)),
        None => {
            let declared_mime = first_text([&block["mime_type"], &block["mimeType"], &block["source"]["media_type"]]);
            (declared_mime.unwrap_or_default(), location)
        }
    };
    let declared_mime = declared_mime.split(';').next().unwrap_or(declared_mime);
    // WebP's prefix, `RIFF`, also starts WAV and AVI files, and could start a text file. So it counts only if the
    // declared MIME type is an image type or is absent.
    let has_signature = |(start, mime): &(&str, &str)| {
        data.starts_with(start)
            && (*mime != "image/webp" || declared_mime.starts_with("image/") || declared_mime.is_empty())
    };
    let mime = FILE_SIGNATURES
        .into_iter()
        .find(has_signature)
        .map_or(declared_mime, |(_, mime)| mime);
    Some(Source::Base64 { mime, data })
}

/// An attachment's URL, or else its inline data.
fn location(block: &Value) -> Option<&str> {
    let file_data = &block["file"]["file_data"];
    url(block).or(first_text([
        &block["data"],
        &block["base64"],
        &block["file_data"],
        file_data,
        &block["source"]["data"],
    ]))
}

fn url(block: &Value) -> Option<&str> {
    let image_url = &block["image_url"];
    first_text([
        image_url,
        &image_url["url"],
        &block["url"],
        &block["file_url"],
        &block["source"]["url"],
    ])
}

fn first_text<const N: usize>(candidates: [&Value; N]) -> Option<&str> {
    candidates.into_iter().find_map(Value::as_str)
}

/// Formats the source as a URL, which is a `data:` URL for inline bytes.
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
        let image = || Part::Image {
            source: Source::Base64 {
                mime: "image/png",
                data: "AA==",
            },
            detail: None,
        };
        let pdf = || Part::Pdf {
            source: Source::Base64 {
                mime: PDF,
                data: "AA==",
            },
            name: "a.pdf",
        };
        for (block, expected) in [
            (
                json!({"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}}),
                image(),
            ),
            (
                json!({"type": "image_url", "image_url": "data:image/png;base64,AA=="}),
                image(),
            ),
            (
                json!({"type": "image", "mimeType": "image/png", "data": "AA=="}),
                image(),
            ),
            (
                json!({"type": "image", "source_type": "base64", "mime_type": "image/png", "data": "AA=="}),
                image(),
            ),
            (
                json!({"type": "image", "mime_type": "image/png", "base64": "AA=="}),
                image(),
            ),
            (
                json!({"type": "image", "source": {"media_type": "image/png", "data": "AA=="}}),
                image(),
            ),
            (
                json!({"type": "image", "url": "https://h/a"}),
                Part::Image {
                    source: Source::Url("https://h/a"),
                    detail: None,
                },
            ),
            (
                json!({"type": "file", "mimeType": PDF, "data": "AA==", "metadata": {"filename": "a.pdf"}}),
                pdf(),
            ),
            (
                json!({"type": "file", "file": {"filename": "a.pdf", "file_data": "data:application/pdf;base64,AA=="}}),
                pdf(),
            ),
        ] {
            assert_eq!(read(&block, |_| true), Some(expected), "{block}");
            assert!(to_plain_text(&vec![block].into()).ends_with("this model cannot view it.]"));
        }
    }

    #[test]
    fn a_wrong_mime_type_is_corrected_from_the_content() {
        let png = "iVBORw0KGgoAAAANSUhEUg==";
        let expected = || Part::Image {
            source: Source::Base64 {
                mime: "image/png",
                data: png,
            },
            detail: None,
        };
        for block in [
            json!({"type": "image", "mime_type": "image/jpeg", "base64": png}),
            json!({"type": "file", "base64": png}),
            json!({"type": "image_url", "image_url": format!("data:application/octet-stream;base64,{png}")}),
        ] {
            assert_eq!(read(&block, |_| true), Some(expected()), "{block}");
        }
    }

    #[test]
    fn a_text_file_reaches_any_model_with_its_name() {
        let utf16 = base64::prelude::BASE64_STANDARD.encode(b"\xff\xfea\0 \0b\0");
        for block in [
            json!({"type": "file", "mime_type": "application/x-yaml", "base64": "YSBi", "filename": "f"}),
            json!({"type": "file", "mime_type": "application/vnd.ms-excel", "base64": "YS\nBi\n", "filename": "f"}),
            json!({"type": "file", "base64": utf16, "metadata": {"name": "f"}}),
            json!({"type": "image", "mime_type": "image/svg+xml", "base64": "YSBi", "filename": "f"}),
            json!({"type": "input_file", "file_data": "data:text/csv;charset=utf-8;base64,YSBi", "filename": "f"}),
            json!({"type": "file", "url": "data:text/plain,a%20b", "filename": "f"}),
            json!({"type": "text-plain", "text": "a b", "title": "f"}),
            json!({"type": "document", "source": {"type": "text", "data": "a b"}, "title": "f"}),
        ] {
            assert_eq!(
                to_plain_text(&vec![block].into()),
                "<attached_file name=\"f\">\na b\n</attached_file>"
            );
        }
        let archive =
            json!({"type": "file", "mime_type": "application/zip", "base64": "UEsDBAAA", "filename": "a.zip"});
        assert!(to_plain_text(&vec![archive].into()).starts_with("[A file (a.zip) is attached"));
    }

    #[test]
    fn text_needs_no_vision() {
        let blocks = vec![
            json!("a"),
            json!({"type": "text", "text": " "}),
            json!({"type": "thinking", "thinking": "hm"}),
            json!({"type": "file", "mime_type": "text/csv", "base64": "Yg=="}),
        ];
        assert_eq!(to_plain_text(&blocks.into()), "a\nb");
    }
}

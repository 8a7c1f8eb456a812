//! Reads a page's annotations: comments, links and the values of form fields.

use encoding_rs::WINDOWS_1252;
use hayro_interpret::hayro_syntax::object::{self, Array, Dict, Name, Object};
use hayro_interpret::hayro_syntax::page::Page;

use crate::markdown;

/// Limits the walk up a form field's `Parent` chain, which can contain a cycle.
const MAX_FIELD_DEPTH: usize = 20;
/// The characters from 0x80 to 0xA0 of PDFDocEncoding, which is otherwise Latin-1.
const PDF_DOC_CHARACTERS: &str = "•†‡…—–ƒ⁄‹›−‰„“”‘’‚™ﬁﬂŁŒŠŸŽıłœšž\u{fffd}€";

pub(super) fn notes(page: &Page) -> Vec<String> {
    let Some(annotations) = page.raw().get::<Array>("Annots") else {
        return Vec::new();
    };
    let mut notes: Vec<_> = annotations
        .filter_iter::<Dict>()
        .filter_map(|annotation| note(&annotation))
        .collect();
    // A link that spans two lines, or a group of radio buttons, has several annotations.
    notes.dedup();
    notes
}

/// Formats one annotation as text. A link's `A` entry is its action, and a comment's `T` entry is its author.
fn note(annotation: &Dict) -> Option<String> {
    match annotation.get::<Name>("Subtype")?.as_str() {
        "Link" => Some(format!("[Link: {}]", string(&annotation.get::<Dict>("A")?, "URI")?)),
        "Widget" => field(annotation),
        "Popup" => None,
        "FileAttachment" => Some("[A file that is attached here is not in this copy.]".to_owned()),
        "StrikeOut" => {
            let remark =
                string(annotation, "Contents").unwrap_or_else(|| "Text on this page is struck out.".to_owned());
            Some(markdown::comment(
                Some("struck-out text"),
                string(annotation, "T").as_deref(),
                &remark,
            ))
        }
        _ => Some(markdown::comment(
            None,
            string(annotation, "T").as_deref(),
            &string(annotation, "Contents")?,
        )),
    }
}

/// Formats a form field's name and value. Both can be inherited from a parent field.
fn field(widget: &Dict) -> Option<String> {
    let self_and_ancestors =
        || std::iter::successors(Some(widget.clone()), |field| field.get("Parent")).take(MAX_FIELD_DEPTH);
    let value = self_and_ancestors().find_map(|field| value(field.get("V")?))?;
    // `TU` is the name that a viewer shows, and `T` is the internal name.
    let name = self_and_ancestors()
        .find_map(|field| string(&field, "TU").or_else(|| string(&field, "T")))
        .unwrap_or_default();
    if value.trim().is_empty() {
        return None;
    }
    Some(format!("[Form field {}: {value}]", markdown::single_line(&name)))
}

fn value(object: Object) -> Option<String> {
    match object {
        Object::String(text) => Some(decode(text.as_bytes())),
        Object::Name(state) => Some(state.as_str().to_owned()),
        Object::Stream(stream) => Some(decode(&stream.decoded().ok()?)),
        Object::Array(choices) => {
            let choices = choices
                .filter_iter::<object::String>()
                .map(|choice| decode(choice.as_bytes()));
            Some(choices.collect::<Vec<_>>().join(", "))
        }
        _ => None,
    }
}

/// The text under `key`, unless it is blank.
fn string(dict: &Dict, key: &str) -> Option<String> {
    Some(decode(dict.get::<object::String>(key)?.as_bytes())).filter(|text| !text.trim().is_empty())
}

/// Decodes a text string, which is Unicode if it has a byte order mark, and otherwise PDFDocEncoding.
pub(super) fn decode(bytes: &[u8]) -> String {
    let text = if encoding_rs::Encoding::for_bom(bytes).is_some() {
        // `decode` uses the encoding that the byte order mark names, not the encoding that it is called on.
        WINDOWS_1252.decode(bytes).0.into_owned()
    } else {
        let special = |byte: u8| PDF_DOC_CHARACTERS.chars().nth(byte.checked_sub(0x80)?.into());
        bytes.iter().map(|&byte| special(byte).unwrap_or(byte.into())).collect()
    };
    text.replace("\r\n", "\n").replace('\r', "\n").replace('\0', "")
}

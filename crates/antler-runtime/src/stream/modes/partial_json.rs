//! Parses a tool call's arguments while they are still being streamed. The result is for display only: a call with
//! incomplete arguments never runs.

use antler_protocol::JsonObject;

/// `serde_json` rejects JSON that is nested deeper than this.
const MAX_DEPTH: usize = 128;

/// Parses the longest usable prefix of an incomplete JSON object, by closing its open string, arrays and objects.
pub(crate) fn parse(text: &str) -> JsonObject {
    // The brackets that would close the open arrays and objects, innermost first.
    let mut closers = String::new();
    let mut in_string = false;
    let mut escape_start = None;
    // The last offset at which the text can be cut between two values, and the brackets that are needed to close it
    // there.
    let mut last_cut = (0, String::new());
    for (at, byte) in text.bytes().enumerate() {
        match (escape_start, byte) {
            (Some(start), _) => {
                let length = if text.as_bytes()[start + 1] == b'u' { 6 } else { 2 };
                if at + 1 >= start + length {
                    escape_start = None;
                }
            }
            (None, b'\\') if in_string => escape_start = Some(at),
            (None, b'"') => in_string = !in_string,
            _ if in_string => {}
            (None, b'{' | b'[') => {
                closers.insert(0, if byte == b'{' { '}' } else { ']' });
                last_cut = (at + 1, closers.clone());
            }
            (None, b'}' | b']') if !closers.is_empty() => {
                closers.remove(0);
            }
            (None, b',') => last_cut = (at, closers.clone()),
            _ => {}
        }
        if closers.len() > MAX_DEPTH {
            return JsonObject::new();
        }
    }
    let quote = if in_string { "\"" } else { "" };
    let without_partial_escape = &text[..escape_start.unwrap_or(text.len())];
    if let Ok(object) = serde_json::from_str(&format!("{without_partial_escape}{quote}{closers}")) {
        return object;
    }
    let (cut_at, closers_at_cut) = last_cut;
    serde_json::from_str(&format!("{}{closers_at_cut}", &text[..cut_at])).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn parses_the_usable_prefix() {
        for (text, expected) in [
            ("", json!({})),
            (r#"{"pa"#, json!({})),
            (r#"{"path": "/mnt/us"#, json!({"path": "/mnt/us"})),
            (r#"{"a": 1, "b":"#, json!({"a": 1})),
            (r#"{"a": [1, {"b": "x\"}"#, json!({"a": [1, {"b": "x\"}"}]})),
            (r#"{"a": "鹿\u00"#, json!({"a": "鹿"})),
            (r#"{"a": 1, "b": tr"#, json!({"a": 1})),
            (r#"{"a": 1}"#, json!({"a": 1})),
            ("]] no json", json!({})),
        ] {
            assert_eq!(Value::Object(parse(text)), expected, "{text}");
        }
    }
}

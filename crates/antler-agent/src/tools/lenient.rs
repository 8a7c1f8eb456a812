//! Lenient deserializers for tool arguments, which accept a wrong JSON type where its meaning is clear.

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// Reads a list from an array, from a string that holds a JSON array, or from a single item.
pub(super) fn list<'de, D: Deserializer<'de>, T: DeserializeOwned>(deserializer: D) -> Result<Vec<T>, D::Error> {
    let items = match Value::deserialize(deserializer)? {
        Value::Null => Vec::new(),
        Value::Array(items) => items,
        Value::String(text) => serde_json::from_str(&text).unwrap_or_else(|_| vec![text.into()]),
        item => vec![item],
    };
    items
        .into_iter()
        .map(|item| T::deserialize(item).map_err(D::Error::custom))
        .collect()
}

/// Reads a value, which may be JSON inside a string. Null, or a word for it such as `"none"`, gives `None`.
pub(crate) fn optional<'de, D: Deserializer<'de>, T: DeserializeOwned>(deserializer: D) -> Result<Option<T>, D::Error> {
    let Some(value) = non_null(deserializer)? else {
        return Ok(None);
    };
    let parse_json_in_string = |error| {
        value
            .as_str()
            .and_then(|text| serde_json::from_str(text).ok())
            .ok_or(error)
    };
    T::deserialize(&value)
        .or_else(parse_json_in_string)
        .map(Some)
        .map_err(D::Error::custom)
}

/// Reads a [`list`] of strings. Null, or a word for it such as `"none"`, gives `None`.
pub(super) fn optional_list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<String>>, D::Error> {
    non_null(deserializer)?.map(list).transpose().map_err(D::Error::custom)
}

fn non_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    let means_null = |text: &str| {
        ["null", "none", "undefined"]
            .iter()
            .any(|word| text.trim().eq_ignore_ascii_case(word))
    };
    Ok(Option::<Value>::deserialize(deserializer)?.filter(|value| !value.as_str().is_some_and(means_null)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn lists_come_in_several_shapes() {
        for (sent, expected) in [
            (json!(["a", "b"]), json!(["a", "b"])),
            (json!("[\"a\", \"b\"]"), json!(["a", "b"])),
            (json!("oak"), json!(["oak"])),
            (json!([]), json!([])),
            (json!("None"), json!(null)),
        ] {
            assert_eq!(json!(optional_list(sent).unwrap()), expected);
        }
    }

    #[test]
    fn a_number_may_be_quoted() {
        assert_eq!(optional(json!("12")).unwrap(), Some(12));
        assert_eq!(optional(json!("12")).unwrap(), Some("12".to_owned()));
        assert!(optional::<_, u8>(json!("twelve")).is_err());
    }
}

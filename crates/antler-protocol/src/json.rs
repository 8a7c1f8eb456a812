//! Helpers for JSON: matching user-supplied objects against filters, and serialising our own types.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

pub type JsonObject = serde_json::Map<String, Value>;

/// Whether `object` has every key and value of `filter`. Objects match recursively; other values must be equal and of
/// the same type.
pub fn contains(object: &JsonObject, filter: &JsonObject) -> bool {
    filter
        .iter()
        .all(|(key, wanted)| object.get(key).is_some_and(|found| matches(found, wanted)))
}

/// Like [`contains`], but for a single value.
pub fn matches(found: &Value, wanted: &Value) -> bool {
    match (found, wanted) {
        (Value::Object(found), Value::Object(wanted)) => contains(found, wanted),
        (Value::Number(found), Value::Number(wanted)) if found.is_f64() || wanted.is_f64() => {
            found.as_f64() == wanted.as_f64()
        }
        _ => found == wanted,
    }
}

/// Serialises one of our own types. This cannot fail, because all their map keys are strings.
pub fn to_text<T: serde::Serialize + ?Sized>(value: &T) -> String {
    serde_json::to_string(value).expect("our types serialise to JSON")
}

/// Like [`to_text`], but appends to `out`.
pub fn write<T: serde::Serialize + ?Sized>(out: &mut Vec<u8>, value: &T) {
    serde_json::to_writer(out, value).expect("our types serialise to JSON");
}

/// Like [`to_text`], but returns a raw value that can be embedded in other JSON unchanged.
pub fn to_raw<T: serde::Serialize + ?Sized>(value: &T) -> Box<RawValue> {
    serde_json::value::to_raw_value(value).expect("our types serialise to JSON")
}

/// Converts one of our own types to a [`Value`]. It serialises to text first, because messages are held as raw JSON,
/// which may be nested deeper than `serde_json::to_value` allows.
pub fn to_value<T: serde::Serialize + ?Sized>(value: &T) -> Value {
    from_stored(&to_text(value)).expect("our JSON parses")
}

/// Parses JSON that [`to_text`] wrote.
///
/// The recursion limit is disabled. Input is checked against that limit when it arrives, but is then stored inside our
/// own objects, which adds levels. Input that was just within the limit would otherwise be unreadable.
pub fn from_stored<'a, T: Deserialize<'a>>(text: &'a str) -> serde_json::Result<T> {
    let mut reader = serde_json::Deserializer::from_str(text);
    reader.disable_recursion_limit();
    T::deserialize(&mut reader)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn filters_match_by_containment() {
        let object = json!({"n": 1, "on": true, "none": null, "list": [1, 2], "box": {"a": 1, "b": 2}});
        for (filter, expected) in [
            (json!({}), true),
            (json!({"n": 1, "on": true}), true),
            (json!({"n": 1.0}), true),
            (json!({"n": "1"}), false),
            (json!({"on": 1}), false),
            (json!({"none": null}), true),
            (json!({"absent": null}), false),
            (json!({"list": [1]}), false),
            (json!({"box": {"a": 1}}), true),
            (json!({"box": {"a": 2}}), false),
        ] {
            assert_eq!(matches(&object, &filter), expected, "{filter}");
        }
    }
}

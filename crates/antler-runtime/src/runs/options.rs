//! Laying a run's options over its assistant's.

use antler_protocol::{Config, JsonObject};

/// The run's `config` and `context`, each over the assistant's. One that was left out mirrors the other.
pub(super) fn merge_options(assistant: (Config, JsonObject), run: (Config, JsonObject)) -> (Config, JsonObject) {
    let ((saved, saved_context), (config, context)) = (assistant, run);
    let saved_options = merge(saved.configurable.unwrap_or_default(), saved_context);
    let configurable = config.configurable.unwrap_or_default();
    // Where both are given, `context` wins key by key. The assistant's options must then stay out of it, or they would
    // beat the run's own `configurable`.
    let (configurable, context) = if configurable.is_empty() || context.is_empty() {
        let options = merge(merge(saved_options, configurable), context);
        (options.clone(), options)
    } else {
        (merge(saved_options, configurable), context)
    };
    let config = Config {
        configurable: Some(configurable),
        recursion_limit: config.recursion_limit.or(saved.recursion_limit),
        tags: config.tags.or(saved.tags),
        other: merge(saved.other, config.other),
    };
    (config, context)
}

/// A null counts as unset, so it hides nothing.
fn merge(mut lower: JsonObject, upper: JsonObject) -> JsonObject {
    for (key, value) in upper {
        if !(value.is_null() && lower.contains_key(&key)) {
            lower.insert(key, value);
        }
    }
    lower
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn check(configurable: Value, context: Value, expected: Value) {
        let assistant = (Config::default(), from_value(json!({"a": "saved", "b": "saved"})).unwrap());
        let run = (from_value(json!({"configurable": configurable})).unwrap(), from_value(context).unwrap());
        let (config, context) = merge_options(assistant, run);
        assert_eq!(json!([config.configurable, context]), expected);
    }

    #[test]
    fn either_is_mirrored_into_the_other() {
        let both = json!([{"a": 1, "b": "saved"}, {"a": 1, "b": "saved"}]);
        check(json!({"a": 1}), json!({}), both.clone());
        check(json!(null), json!({"a": 1, "b": null}), both);
    }

    #[test]
    fn the_assistant_never_beats_the_run() {
        check(json!({"a": 1}), json!({"c": 2}), json!([{"a": 1, "b": "saved"}, {"c": 2}]));
    }
}

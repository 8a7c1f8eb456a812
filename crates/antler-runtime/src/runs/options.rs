//! Merges a run's options with their defaults.

use antler_protocol::{Config, JsonObject};

/// Merges the run's `config` and `context` over `defaults`, which come from its assistant, or from the interrupted run
/// that it resumes. If the run gives both `config.configurable` and `context`, its `context` is returned unchanged.
/// Otherwise the two get the same merged options.
pub(super) fn merge_options(defaults: (Config, JsonObject), run: (Config, JsonObject)) -> (Config, JsonObject) {
    let (default_config, default_context) = defaults;
    let (config, context) = run;
    let default_options = merge(default_config.configurable.unwrap_or_default(), default_context);
    let configurable = config.configurable.unwrap_or_default();
    // If the run gives both, the graph prefers `context` for each key. The defaults must then stay out of `context`,
    // or they would override the run's own `configurable`.
    let (configurable, context) = if configurable.is_empty() || context.is_empty() {
        let options = merge(merge(default_options, configurable), context);
        (options.clone(), options)
    } else {
        (merge(default_options, configurable), context)
    };
    let config = Config {
        configurable: Some(configurable),
        recursion_limit: config.recursion_limit.or(default_config.recursion_limit),
        tags: config.tags.or(default_config.tags),
        other: merge(default_config.other, config.other),
    };
    (config, context)
}

/// Merges `overrides` into `base`. A null counts as unset, so it does not override a value.
fn merge(mut base: JsonObject, overrides: JsonObject) -> JsonObject {
    for (key, value) in overrides {
        if !(value.is_null() && base.contains_key(&key)) {
            base.insert(key, value);
        }
    }
    base
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn check(configurable: Value, context: Value, expected: Value) {
        let assistant = (
            Config::default(),
            from_value(json!({"a": "saved", "b": "saved"})).unwrap(),
        );
        let run = (
            from_value(json!({"configurable": configurable})).unwrap(),
            from_value(context).unwrap(),
        );
        let (config, context) = merge_options(assistant, run);
        assert_eq!(json!([config.configurable, context]), expected);
    }

    #[test]
    fn configurable_and_context_mirror_each_other() {
        let both = json!([{"a": 1, "b": "saved"}, {"a": 1, "b": "saved"}]);
        check(json!({"a": 1}), json!({}), both.clone());
        check(json!(null), json!({"a": 1, "b": null}), both);
    }

    #[test]
    fn the_assistants_options_never_override_the_runs() {
        check(
            json!({"a": 1}),
            json!({"c": 2}),
            json!([{"a": 1, "b": "saved"}, {"c": 2}]),
        );
    }
}

//! The factory that builds a graph for each run, and the configuration that it receives.

use antler_protocol::JsonObject;
use async_trait::async_trait;

use crate::{Graph, GraphError, GraphSchema, RunEnv};

#[async_trait]
pub trait GraphFactory: Send + Sync {
    /// The schema that all graphs from this factory share.
    fn graph_schema(&self) -> &GraphSchema;

    async fn build(&self, config: &RunConfig) -> Result<Box<dyn Graph>, GraphError>;
}

/// The options and environment of a run, from which a factory builds its graph.
#[derive(Clone, Debug, Default)]
pub struct RunConfig {
    pub configurable: JsonObject,
    pub context: JsonObject,
    /// Set by the runtime. It is an `Option` only because `RunConfig::default()` is public, and has no environment to
    /// put here.
    #[doc(hidden)]
    pub env: Option<RunEnv>,
}

impl RunConfig {
    #[doc(hidden)]
    pub fn env(&self) -> Result<&RunEnv, GraphError> {
        let missing = || GraphError::new("ConfigError", "this `RunConfig` was not given to a factory by Antler");
        self.env.as_ref().ok_or_else(missing)
    }

    /// Merges `configurable` and `context`. If both have a key, `context` takes precedence. A null counts as unset.
    pub fn options(&self) -> JsonObject {
        let non_null = self
            .configurable
            .iter()
            .chain(&self.context)
            .filter(|(_, value)| !value.is_null());
        non_null.map(|(key, value)| (key.clone(), value.clone())).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    #[test]
    fn context_wins_unless_it_is_null() {
        let config = RunConfig {
            configurable: from_value(json!({"a": 1, "b": 1, "c": 1})).unwrap(),
            context: from_value(json!({"b": 2, "c": null, "d": null})).unwrap(),
            ..RunConfig::default()
        };
        assert_eq!(Value::from(config.options()), json!({"a": 1, "b": 2, "c": 1}));
    }
}

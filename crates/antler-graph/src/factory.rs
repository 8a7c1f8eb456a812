//! How a graph is made for a run.

use antler_protocol::JsonObject;
use async_trait::async_trait;
use http::Extensions;

use crate::{Graph, GraphError, GraphSchema};

#[async_trait]
pub trait GraphFactory: Send + Sync {
    /// What is the same for every graph that this makes.
    fn graph_schema(&self) -> &GraphSchema;

    async fn build(&self, config: &RunConfig) -> Result<Box<dyn Graph>, GraphError>;
}

/// All that a factory is told about a run.
#[derive(Clone, Debug, Default)]
pub struct RunConfig {
    pub configurable: JsonObject,
    pub context: JsonObject,
    /// What the runtime injects, by type: the current `Arc<AppConfig>`, and the services that it was built with.
    #[doc(hidden)]
    pub extensions: Extensions,
}

impl RunConfig {
    /// `configurable` overlaid, key by key, with `context`. A null counts as unset.
    pub fn options(&self) -> JsonObject {
        let set = self.configurable.iter().chain(&self.context).filter(|(_, value)| !value.is_null());
        set.map(|(key, value)| (key.clone(), value.clone())).collect()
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

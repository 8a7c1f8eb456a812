//! Computes the embeddings of store items and of search queries.

use antler_config::StoreIndex;
use antler_model::{Embeddings, ModelError, Models};
use antler_protocol::JsonObject;
use antler_storage::Vectors;
use serde_json::Value;

use super::fields::Fields;
use crate::{Result, RuntimeError};

/// Limits the embedding requests that one item causes, and the vectors that are stored for it.
const MAX_TEXTS: usize = 1000;

pub struct SemanticIndex {
    embeddings: Embeddings,
    fields: Fields,
}

impl SemanticIndex {
    /// Validates the configuration. The embedding model is not contacted yet.
    pub fn new(config: &StoreIndex, models: &Models) -> Result<Self> {
        let fields =
            Fields::parse(&config.fields).map_err(|reason| RuntimeError::invalid("store.index.fields", reason))?;
        let embeddings = models.embeddings(&config.model, config.dims);
        Ok(Self {
            embeddings: embeddings.map_err(|error| RuntimeError::invalid("store.index.embed", error))?,
            fields,
        })
    }

    /// Embeds the item's texts at `paths`, or at the configured paths if that is `None`. Returns `None` if the item has
    /// no text there.
    pub(super) async fn embed_item(&self, value: &JsonObject, paths: Option<&[String]>) -> Result<Option<Vectors>> {
        let own = paths
            .map(Fields::parse)
            .transpose()
            .map_err(|reason| RuntimeError::invalid("index", reason))?;
        let texts = own
            .as_ref()
            .unwrap_or(&self.fields)
            .texts(&Value::Object(value.clone()), MAX_TEXTS + 1);
        match texts.len() {
            0 => Ok(None),
            1..=MAX_TEXTS => self.embed(&texts).await.map(Some),
            _ => Err(RuntimeError::invalid(
                "index",
                format!("the item has more than {MAX_TEXTS} texts to embed"),
            )),
        }
    }

    pub(super) async fn embed(&self, texts: &[String]) -> Result<Vectors> {
        match self.embeddings.embed(texts).await {
            Ok(vectors) => Ok(Vectors::new(self.embeddings.identity(), vectors)),
            Err(error @ ModelError::ContextOverflow { .. }) => Err(RuntimeError::Invalid(format!(
                "A text is too long for the embedding model: {error}"
            ))),
            Err(error) => Err(RuntimeError::Upstream(format!("The embedding model failed: {error}"))),
        }
    }
}

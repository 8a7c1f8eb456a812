//! Computes the embeddings of store items and of search queries.

use antler_config::StoreIndex;
use antler_host::Host;
use antler_model::{Embeddings, ModelError, Models};
use antler_protocol::JsonObject;
use antler_storage::Vectors;
use serde_json::{Value, json};

use super::fields::Fields;
use crate::{Result, RuntimeError};

/// Limits the embedding requests that one item causes, and the vectors that are stored for it.
const MAX_TEXTS: usize = 1000;

pub struct SemanticIndex {
    embedder: Embedder,
    fields: Fields,
}

enum Embedder {
    Provider(Embeddings),
    /// The project's own function, or one of LangChain's providers.
    Python {
        host: Host,
        name: String,
        dims: usize,
    },
}

impl SemanticIndex {
    /// Validates the configuration. The embedding model is not contacted yet.
    pub fn new(config: &StoreIndex, models: &Models, host: &Host) -> Result<Self> {
        let fields =
            Fields::parse(&config.fields).map_err(|reason| RuntimeError::invalid("store.index.fields", reason))?;
        let embedder = match &host.project().embed {
            Some(name) => Embedder::Python {
                host: host.clone(),
                name: name.clone(),
                dims: config.dims,
            },
            None => {
                let embeddings = models.embeddings(&config.model, config.dims);
                Embedder::Provider(embeddings.map_err(|error| RuntimeError::invalid("store.index.embed", error))?)
            }
        };
        Ok(Self { embedder, fields })
    }

    /// Embeds the item's texts at `paths`, or at the configured paths if that is `None`. Returns `None` if the item has
    /// no text there.
    pub(super) async fn embed_item(&self, value: &JsonObject, paths: Option<&[String]>) -> Result<Option<Vectors>> {
        let item_fields = paths
            .map(Fields::parse)
            .transpose()
            .map_err(|reason| RuntimeError::invalid("index", reason))?;
        let fields = item_fields.as_ref().unwrap_or(&self.fields);
        let texts = fields.texts(&Value::Object(value.clone()), MAX_TEXTS + 1);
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
        let embeddings = match &self.embedder {
            Embedder::Provider(embeddings) => embeddings,
            Embedder::Python { host, name, dims } => return Box::pin(embed_in_python(host, name, *dims, texts)).await,
        };
        match embeddings.embed(texts).await {
            Ok(vectors) => Ok(Vectors::new(embeddings.identity(), vectors)),
            Err(error @ ModelError::ContextOverflow { .. }) => Err(RuntimeError::Invalid(format!(
                "A text is too long for the embedding model: {error}"
            ))),
            Err(error) => Err(RuntimeError::Upstream(format!("The embedding model failed: {error}"))),
        }
    }
}

async fn embed_in_python(host: &Host, name: &str, dims: usize, texts: &[String]) -> Result<Vectors> {
    let vectors: Vec<Vec<f32>> = host
        .request("embeddings.embed", &json!({"texts": texts}))
        .await?
        .json()?;
    if vectors.len() != texts.len() || vectors.iter().any(|vector| vector.len() != dims) {
        let reason = format!("`{name}` must return a vector of {dims} numbers for each text, as store.index.dims says");
        return Err(RuntimeError::Upstream(reason));
    }
    Ok(Vectors::new(format!("{name}/{dims}"), vectors))
}

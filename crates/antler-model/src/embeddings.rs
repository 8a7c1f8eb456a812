//! Turns texts into vectors, through any server that speaks OpenAI's embeddings API.

use std::sync::Arc;
use std::time::Duration;

use antler_config::{ModelConfig, Provider};
use antler_net::Clients;
use serde::Deserialize;
use serde_json::json;

use crate::http::{Endpoint, OpenAiClient, Secrets};
use crate::retry::Retries;
use crate::wire::openai;
use crate::{ModelError, Outage};

/// How many texts go in one request. Local servers accept far fewer than OpenAI does.
const BATCH_SIZE: usize = 32;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
/// Retries are few, because a client is waiting for the result and can retry by itself.
const MAX_RETRIES: u32 = 2;

pub struct Embeddings {
    model: String,
    dims: usize,
    endpoint: Endpoint,
    secrets: Secrets,
    clients: Arc<Clients>,
}

#[derive(Deserialize)]
struct Reply {
    data: Vec<Embedding>,
}

#[derive(Deserialize)]
struct Embedding {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

impl Embeddings {
    pub(crate) fn new(config: &ModelConfig, dims: usize, clients: Arc<Clients>) -> Result<Self, ModelError> {
        if config.provider != Provider::OpenAi {
            return Err(ModelError::misconfigured(
                "expected openai:MODEL; for another server with OpenAI's API, set OPENAI_BASE_URL too",
            ));
        }
        if config.api_key.is_none() && config.base_url.is_none() {
            return Err(ModelError::misconfigured(
                "set OPENAI_API_KEY, or OPENAI_BASE_URL for a server without keys",
            ));
        }
        let mut endpoint = Endpoint::new(config)?;
        openai::authorize(config, &mut endpoint)?;
        Ok(Self {
            model: config.model.clone(),
            dims,
            endpoint,
            secrets: Secrets::of(config),
            clients,
        })
    }

    /// Identifies the model and its vectors' dimensions, since vectors of different models cannot be compared.
    pub fn identity(&self) -> String {
        format!("{}/{}", self.model, self.dims)
    }

    /// Returns one vector for each text, in the same order.
    pub async fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>, ModelError> {
        let mut vectors = Vec::with_capacity(texts.len());
        for batch in texts.chunks(BATCH_SIZE) {
            vectors.extend(self.request_with_retries(batch).await?);
        }
        Ok(vectors)
    }

    async fn request_with_retries(&self, texts: &[String]) -> Result<Vec<Vec<f32>>, ModelError> {
        let mut retries = Retries::new(Some(MAX_RETRIES));
        loop {
            match self.request(texts).await {
                Ok(vectors) => return Ok(vectors),
                Err(error) => match retries.next_delay(&error) {
                    Some(wait) => tokio::time::sleep(wait).await,
                    None => return Err(error.map_message(|message| self.secrets.redact(message))),
                },
            }
        }
    }

    async fn request(&self, texts: &[String]) -> Result<Vec<Vec<f32>>, ModelError> {
        let body = json!({"model": self.model, "input": texts, "encoding_format": "float"});
        let client = self.clients.for_url(&self.endpoint.url).await;
        let client = client.map_err(|error| ModelError::misconfigured(error.to_string()))?;
        let request = OpenAiClient::new(client, self.endpoint.clone()).embed(body);
        let timed_out = |_| {
            ModelError::unavailable(
                Outage::Timeout,
                format!("no embeddings arrived within {REQUEST_TIMEOUT:?}"),
            )
        };
        let Reply { mut data } = tokio::time::timeout(REQUEST_TIMEOUT, request)
            .await
            .map_err(timed_out)??;
        if data.len() != texts.len() {
            return Err(ModelError::unreadable(format!(
                "it returned {} vectors for {} texts",
                data.len(),
                texts.len()
            )));
        }
        if let Some(size) = data
            .iter()
            .map(|item| item.embedding.len())
            .find(|size| *size != self.dims)
        {
            return Err(ModelError::misconfigured(format!(
                "its vectors have {size} numbers, but `dims` is {}",
                self.dims
            )));
        }
        data.sort_by_key(|item| item.index);
        Ok(data.into_iter().map(|item| item.embedding).collect())
    }
}

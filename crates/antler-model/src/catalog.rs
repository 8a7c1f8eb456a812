//! Asks a provider which models it serves.

use antler_config::{ModelConfig, Provider};
use antler_net::Clients;
use serde::Deserialize;

use crate::ModelError;
use crate::http::{Endpoint, OpenAiClient, connection_error, error_for_status};
use crate::wire::{anthropic, gemini, ollama, openai};

/// The largest page size that Anthropic and Gemini accept. One such page holds all their models.
const PAGE_SIZE: &str = "1000";

/// A provider's model list. Providers put it under either `data` or `models`.
#[derive(Deserialize)]
struct ModelList {
    #[serde(default)]
    data: Vec<ListedModel>,
    #[serde(default)]
    models: Vec<ListedModel>,
}

#[derive(Deserialize)]
struct ListedModel {
    id: Option<String>,
    name: Option<String>,
}

/// Returns the names of the provider's models, or an empty list if the provider cannot list them.
pub(crate) async fn list_models(config: &ModelConfig, clients: &Clients) -> Result<Vec<String>, ModelError> {
    // Azure is skipped because its list has the models that could be deployed, while requests use deployment names.
    if matches!(
        config.provider,
        Provider::AzureOpenAi | Provider::Demo | Provider::Python(_)
    ) {
        return Ok(Vec::new());
    }
    let mut endpoint = Endpoint::new(config)?;
    let client = clients
        .for_url(&endpoint.url)
        .await
        .map_err(|error| ModelError::misconfigured(error.to_string()))?;
    let list = match config.provider {
        Provider::Anthropic => {
            anthropic::configure_endpoint(config, &mut endpoint, "/v1/models")?;
            endpoint.url.query_pairs_mut().append_pair("limit", PAGE_SIZE);
            get(client, endpoint).await?
        }
        Provider::Gemini => {
            gemini::configure_endpoint(config, &mut endpoint, "/v1beta/models")?;
            endpoint.url.query_pairs_mut().append_pair("pageSize", PAGE_SIZE);
            get(client, endpoint).await?
        }
        Provider::Ollama => {
            ollama::configure_endpoint(config, &mut endpoint, "/api/tags")?;
            get(client, endpoint).await?
        }
        _ => {
            openai::authorize(config, &mut endpoint)?;
            OpenAiClient::new(client, endpoint).list_models().await?
        }
    };
    let names = list
        .data
        .into_iter()
        .chain(list.models)
        .filter_map(|model| model.id.or(model.name));
    Ok(names
        .map(|name| name.trim_start_matches("models/").to_owned())
        .collect())
}

async fn get(client: &reqwest::Client, endpoint: Endpoint) -> Result<ModelList, ModelError> {
    let response = client
        .get(endpoint.url)
        .headers(endpoint.headers)
        .send()
        .await
        .map_err(connection_error)?;
    error_for_status(response).await?.json().await.map_err(connection_error)
}

//! What OpenAI's two APIs have in common: model names, credentials, and Azure's addresses.

use antler_config::{ModelConfig, Provider, Vendor};

use crate::ModelError;
use crate::http::Endpoint;
use crate::settings::Settings;

/// Azure's first dated API version that has the Responses API.
const FIRST_AZURE_VERSION_WITH_RESPONSES: &str = "2025-03-01";
/// Settings that are refused in a request without tools.
pub(super) const TOOL_SETTINGS: [&str; 2] = ["tool_choice", "parallel_tool_calls"];

/// The major and minor number of a GPT model.
pub(crate) type GptVersion = (u32, u32);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Api {
    ChatCompletions,
    Responses,
}

/// Reads `(6, 2)` from `gpt-6.2-sol`.
pub(crate) fn gpt_version(model: &str) -> Option<GptVersion> {
    let number = model.strip_prefix("gpt-")?.split('-').next()?;
    let (major, minor) = number.split_once('.').unwrap_or((number, "0"));
    // Azure spells GPT-3.5 as `gpt-35`.
    Some((major.parse().ok().filter(|major| *major != 35)?, minor.parse().ok()?))
}

/// Whether the request ends up at OpenAI or Azure, which enforce rules that compatible servers do not have.
pub(super) fn is_served_by_openai(config: &ModelConfig, endpoint: &Endpoint) -> bool {
    config.provider == Provider::AzureOpenAi
        || endpoint.url.host_str() == Some("api.openai.com")
        || config.profile.is_some_and(|profile| profile.vendor == Vendor::OpenAi)
}

pub(crate) fn authorize(config: &ModelConfig, endpoint: &mut Endpoint) -> Result<(), ModelError> {
    match (&config.provider, &config.azure_ad_token) {
        (_, Some(token)) => endpoint.default_header("authorization", &format!("Bearer {}", token.expose())),
        (Provider::AzureOpenAi, None) => endpoint.authorize(config, "api-key", ""),
        _ => endpoint.authorize(config, "authorization", "Bearer "),
    }
}

/// Sets the credentials of `endpoint` and its base URL for `api`. Returns the value for the request's `model` field.
pub(super) fn configure_endpoint(
    api: Api,
    config: &ModelConfig,
    settings: &mut Settings,
    endpoint: &mut Endpoint,
) -> Result<String, ModelError> {
    authorize(config, endpoint)?;
    if let Some(organization) = settings.take::<String>("organization")? {
        endpoint.default_header("openai-organization", &organization)?;
    }
    if config.provider != Provider::AzureOpenAi {
        // Users often paste the address of one API as the base URL.
        endpoint.strip_path_suffix("/chat/completions");
        endpoint.strip_path_suffix("/responses");
        return Ok(config.model.clone());
    }
    configure_azure_endpoint(api, config, settings, endpoint)
}

/// Returns the deployment's name. Chat completions with an `api_version` need that name in the URL's path. Azure's
/// other APIs take it in the body's `model` field.
fn configure_azure_endpoint(
    api: Api,
    config: &ModelConfig,
    settings: &mut Settings,
    endpoint: &mut Endpoint,
) -> Result<String, ModelError> {
    settings.rename("deployment_name", "azure_deployment");
    settings.rename("openai_api_version", "api_version");
    settings.discard(&["openai_api_type", "model_version"]);
    let mut deployment = settings
        .take("azure_deployment")?
        .unwrap_or_else(|| config.model.clone());
    let path = endpoint.url.path().to_owned();
    if let Some((root, rest)) = path.split_once("/deployments/") {
        deployment = rest.split('/').next().unwrap_or(rest).to_owned();
        endpoint.url.set_path(root);
    }
    let supports_api = |version: &String| {
        let is_dated = version.starts_with("20");
        api == Api::ChatCompletions || (is_dated && version.as_str() >= FIRST_AZURE_VERSION_WITH_RESPONSES)
    };
    match settings.take::<String>("api_version")?.filter(supports_api) {
        Some(version) => {
            endpoint.append_path("/openai");
            if api == Api::ChatCompletions {
                endpoint.append_path(&format!("/deployments/{deployment}"));
            }
            endpoint.url.query_pairs_mut().append_pair("api-version", &version);
        }
        None => endpoint.append_path("/openai/v1"),
    }
    Ok(deployment)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_read_from_a_name() {
        let names = [
            "gpt-6.2-sol",
            "gpt-6-luna",
            "gpt-5.10",
            "gpt-4o",
            "gpt-35-turbo",
            "gpt-oss-120b",
            "o3",
        ];
        assert_eq!(
            names.map(gpt_version),
            [Some((6, 2)), Some((6, 0)), Some((5, 10)), None, None, None, None]
        );
    }

    #[test]
    fn azure_has_an_address_for_each_api_and_version() {
        for (api, base, version, url, deployment) in [
            (Api::Responses, "", None, "/openai/v1", "gpt"),
            (Api::Responses, "/openai/v1", None, "/openai/v1", "gpt"),
            (Api::Responses, "", Some("2024-10-21"), "/openai/v1", "gpt"),
            (
                Api::Responses,
                "/openai/deployments/d",
                Some("2025-04-01"),
                "/openai?api-version=2025-04-01",
                "d",
            ),
            (
                Api::ChatCompletions,
                "",
                Some("2024-10-21"),
                "/openai/deployments/gpt?api-version=2024-10-21",
                "gpt",
            ),
            (
                Api::ChatCompletions,
                "/openai/deployments/d",
                Some("1"),
                "/openai/deployments/d?api-version=1",
                "d",
            ),
        ] {
            let base_url = Some(format!("https://azure.test{base}"));
            let config = ModelConfig {
                base_url,
                ..ModelConfig::new("m", Provider::AzureOpenAi, "gpt")
            };
            let mut endpoint = Endpoint::new(&config).unwrap();
            let mut settings = Settings::default();
            settings.set("api_version", version);
            assert_eq!(
                configure_endpoint(api, &config, &mut settings, &mut endpoint).unwrap(),
                deployment
            );
            assert_eq!(endpoint.url.as_str(), format!("https://azure.test{url}"));
        }
    }
}

//! Redacts a model's credentials from its error messages, since providers and proxies often echo them.

use antler_config::{ModelConfig, Secret};
use antler_protocol::text;
use reqwest::Url;

/// Shorter values are placeholders for servers that need no key. Hiding them would garble every message.
const MIN_SECRET_BYTES: usize = 4;
const MAX_MESSAGE_CHARS: usize = 1000;

pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    pub(crate) fn of(config: &ModelConfig) -> Self {
        let keys = config.api_key.iter().chain(&config.azure_ad_token);
        let values = keys.chain(config.default_headers.values()).map(Secret::expose);
        // In a value such as `Bearer abc`, the secret is the last word, which a server may echo without `Bearer`.
        let mut secrets: Vec<String> = values
            .filter_map(|value| value.split(' ').next_back())
            .map(Into::into)
            .collect();
        if let Some(url) = config.base_url.as_deref().and_then(|url| Url::parse(url).ok()) {
            // A query value may be echoed percent-encoded or decoded, so both forms are secrets.
            let encoded_values = url
                .query()
                .unwrap_or_default()
                .split('&')
                .filter_map(|pair| Some(pair.split_once('=')?.1));
            secrets.extend(encoded_values.map(str::to_owned));
            // In a URL without a password, the user name may be a token.
            secrets.push(url.password().unwrap_or(url.username()).to_owned());
            secrets.extend(url.query_pairs().map(|(_, value)| value.into_owned()));
        }
        secrets.retain(|secret| secret.len() >= MIN_SECRET_BYTES);
        Self(secrets)
    }

    pub(crate) fn redact(&self, message: &str) -> String {
        text::head_without_secrets(message, self.0.iter().map(String::as_str), MAX_MESSAGE_CHARS)
    }
}

#[cfg(test)]
mod tests {
    use antler_config::Provider;

    use super::*;

    #[test]
    fn keys_are_hidden_wherever_they_were_configured() {
        let secrets = Secrets::of(&ModelConfig {
            api_key: Some(Secret::new("sk-one")),
            default_headers: [("x-auth".to_owned(), Secret::new("Bearer sk-one-more"))].into(),
            base_url: Some("http://me:sk-three@host/v1?key=sk%2Ffour".into()),
            ..ModelConfig::new("m", Provider::OpenAi, "m")
        });
        let echo = "sk-one sk-one-more sk-three sk%2Ffour sk/four";
        assert_eq!(secrets.redact(echo), ["[hidden]"; 5].join(" "));
        // A secret that the length limit would cut in two is hidden too.
        assert!(
            !secrets
                .redact(&format!("{}sk-one", "🦌".repeat(MAX_MESSAGE_CHARS - 4)))
                .contains("sk-")
        );
    }
}

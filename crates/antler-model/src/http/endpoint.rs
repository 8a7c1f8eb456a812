//! Where a model's requests go, and with which headers.

use antler_config::ModelConfig;
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use crate::ModelError;

#[derive(Clone)]
pub(crate) struct Endpoint {
    pub(crate) url: Url,
    pub(crate) headers: HeaderMap,
}

impl Endpoint {
    /// Creates an endpoint from the base URL and `default_headers`. A wire format then adds its path and credentials.
    pub(crate) fn new(config: &ModelConfig) -> Result<Self, ModelError> {
        let base = config.base_url.as_deref().or(config.provider.default_base_url());
        let base = base.ok_or_else(|| ModelError::misconfigured("it needs a `base_url`"))?;
        let url = Url::parse(base).map_err(|error| ModelError::misconfigured(format!("`base_url`: {error}")))?;
        let mut endpoint = Self {
            url,
            headers: HeaderMap::new(),
        };
        for (name, value) in &config.default_headers {
            endpoint.default_header(name, value.expose())?;
        }
        Ok(endpoint)
    }

    /// Appends `path` to the endpoint's URL.
    pub(crate) fn append_path(&mut self, path: &str) {
        self.url = self.url_with_path(path);
    }

    /// The URL with `path` appended. A prefix of `path` that the URL already ends with, such as `/v1`, is not repeated.
    pub(crate) fn url_with_path(&self, path: &str) -> Url {
        let base = self.url.path().trim_end_matches('/');
        // The prefixes to try are made of whole segments, and the longest comes first.
        let mut prefix_ends = std::iter::once(path.len()).chain(path.rmatch_indices('/').map(|(end, _)| end));
        let overlap = prefix_ends.find(|&end| base.ends_with(&path[..end])).unwrap_or(0);
        let mut url = self.url.clone();
        url.set_path(&format!("{base}{}", &path[overlap..]));
        url
    }

    /// Removes `path` from the end of the endpoint's URL, if it is there.
    pub(crate) fn strip_path_suffix(&mut self, path: &str) {
        if let Some(base) = self.url.path().strip_suffix(path).map(str::to_owned) {
            self.url.set_path(&base);
        }
    }

    /// Adds `value` to a header that holds a comma-separated list.
    pub(crate) fn append_to_header(&mut self, name: &str, value: &str) -> Result<(), ModelError> {
        match self.headers.remove(name).as_ref().map(HeaderValue::to_str) {
            Some(Ok(list)) if list.contains(value) => self.default_header(name, list),
            Some(Ok(list)) => self.default_header(name, &format!("{list},{value}")),
            _ => self.default_header(name, value),
        }
    }

    /// Sets the header `name` to `prefix` followed by the model's API key, if it has one.
    pub(crate) fn authorize(&mut self, config: &ModelConfig, name: &str, prefix: &str) -> Result<(), ModelError> {
        match &config.api_key {
            Some(key) => self.default_header(name, &format!("{prefix}{}", key.expose())),
            None => Ok(()),
        }
    }

    /// Adds a header, unless the configuration has set it.
    pub(crate) fn default_header(&mut self, name: &str, value: &str) -> Result<(), ModelError> {
        let (Ok(header), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) else {
            let message = format!("the header `{name}` has a character that HTTP forbids, such as a line break");
            return Err(ModelError::misconfigured(message));
        };
        value.set_sensitive(true);
        self.headers.entry(header).or_insert(value);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_appended_without_repeating_its_prefix() {
        for (base, expected) in [
            ("http://h", "http://h/v1/messages"),
            ("http://h/v1/", "http://h/v1/messages"),
            ("http://h/v1/messages", "http://h/v1/messages"),
            ("http://h/proxy?team=a", "http://h/proxy/v1/messages?team=a"),
        ] {
            let mut endpoint = Endpoint {
                url: base.parse().unwrap(),
                headers: HeaderMap::new(),
            };
            endpoint.append_path("/v1/messages");
            assert_eq!(endpoint.url.as_str(), expected);
        }
    }
}

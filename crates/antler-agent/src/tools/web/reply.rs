//! An HTTP response, read into memory up to a size limit.

use encoding_rs::{Encoding, UTF_8};
use mime_guess::mime::{CHARSET, Mime};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Response, StatusCode};
use serde::de::DeserializeOwned;

use super::error::{Result, WebError};

const MAX_MIB: usize = 16;

pub(super) struct Reply {
    pub(super) host: String,
    pub(super) status: StatusCode,
    pub(super) content_type: Option<Mime>,
    pub(super) body: Vec<u8>,
}

impl Reply {
    pub(super) async fn read(mut response: Response) -> Result<Self> {
        let host = response.url().host_str().unwrap_or_default().to_owned();
        let content_type = response
            .headers()
            .get(CONTENT_TYPE)
            .and_then(|value| value.to_str().ok()?.parse().ok());
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            if body.len() + chunk.len() > MAX_MIB << 20 {
                return Err(WebError::Failed(format!(
                    "the response from {host} is over {MAX_MIB} MiB"
                )));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(Self {
            host,
            status: response.status(),
            content_type,
            body,
        })
    }

    pub(super) fn text(&self) -> String {
        let charset = self.content_type.as_ref().and_then(|mime| mime.get_param(CHARSET));
        let encoding = charset.and_then(|name| Encoding::for_label(name.as_str().as_bytes()));
        encoding.unwrap_or(UTF_8).decode(&self.body).0.into_owned()
    }

    pub(super) fn json<T: DeserializeOwned>(&self) -> Result<T> {
        let unexpected = |error| WebError::Failed(format!("{} answered in an unexpected format: {error}", self.host));
        serde_json::from_slice(&self.body).map_err(unexpected)
    }
}

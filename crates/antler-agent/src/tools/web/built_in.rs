//! Fetches a page directly, without a vendor. The model picks the URL, so that URL and each redirect must lead to a
//! public address, unless the configuration allows otherwise.

use std::time::Duration;

use antler_convert::Page;
use antler_net::{AddressPolicy, check_host, get_through_proxy};
use reqwest::Response;
use reqwest::header::{ACCEPT, HeaderMap, HeaderValue, LOCATION, USER_AGENT};
use url::Url;

use super::api::Api;
use super::error::{Result, WebError};
use super::reply::Reply;
use crate::user_converter::UserConverter;

const MAX_REDIRECTS: usize = 10;
const USER_AGENT_VALUE: &str = concat!("Mozilla/5.0 (compatible; antler/", env!("CARGO_PKG_VERSION"), ")");
const ACCEPTED_TYPES: &str = "text/html, application/xhtml+xml, text/*;q=0.9, */*;q=0.8";

pub(super) async fn fetch(api: &Api, converter: &UserConverter, url: &Url) -> Result<Page> {
    let (final_url, reply) = download(api, url).await?;
    to_page(converter, &final_url, reply, api.config.timeout).await
}

/// Follows redirects, and returns the last address with its successful response.
pub(super) async fn download(api: &Api, url: &Url) -> Result<(Url, Reply)> {
    let mut url = url.clone();
    for _ in 0..=MAX_REDIRECTS {
        let response = get(api, &url).await?;
        let location = if response.status().is_redirection() {
            response.headers().get(LOCATION)
        } else {
            None
        };
        let Some(location) = location.map(|value| String::from_utf8_lossy(value.as_bytes())) else {
            if !response.status().is_success() {
                let host = url.host_str().unwrap_or_default();
                return Err(WebError::Failed(format!("{host} answered {}", response.status())));
            }
            return Ok((url, Reply::read(response).await?));
        };
        let target = url
            .join(&location)
            .ok()
            .filter(|target| matches!(target.scheme(), "http" | "https"));
        url = target
            .ok_or_else(|| WebError::Failed(format!("it redirects to {location:?}, where there is no web page")))?;
    }
    Err(WebError::Failed(format!(
        "it redirects more than {MAX_REDIRECTS} times"
    )))
}

async fn get(Api { config, web }: &Api, url: &Url) -> Result<Response> {
    let is_listed = url
        .host()
        .is_some_and(|host| config.allow_hosts.contains(&host.to_owned()));
    let is_exempt = config.allow_private_addresses || is_listed;
    if !is_exempt {
        check_host(url)?;
    }
    let headers = HeaderMap::from_iter([
        (USER_AGENT, HeaderValue::from_static(USER_AGENT_VALUE)),
        (ACCEPT, HeaderValue::from_static(ACCEPTED_TYPES)),
    ]);
    if let Some(proxy) = &config.proxy {
        let policy = if is_exempt {
            None
        } else {
            Some(AddressPolicy::default())
        };
        return Ok(get_through_proxy(proxy, url, headers, policy).await?);
    }
    let clients = if is_exempt {
        &web.unrestricted_pages
    } else {
        &web.public_pages
    };
    Ok(clients
        .for_url(url)
        .await?
        .get(url.clone())
        .headers(headers)
        .send()
        .await?)
}

async fn to_page(converter: &UserConverter, url: &Url, reply: Reply, timeout: Duration) -> Result<Page> {
    let kind = reply
        .content_type
        .as_ref()
        .map_or("text/html", |mime| mime.essence_str());
    let has_text_suffix = ["json", "/xml", "+xml", "yaml", "script"]
        .iter()
        .any(|suffix| kind.ends_with(suffix));
    if matches!(kind, "text/html" | "application/xhtml+xml") {
        Ok(converter.web_page(url, &reply.text(), timeout).await?)
    } else if kind.starts_with("text/") || has_text_suffix {
        Ok(Page::new("", &reply.text()))
    } else if kind.starts_with("application/") {
        Ok(Page::new("", &converter.document(&reply.body[..], timeout).await?))
    } else {
        Err(WebError::Failed(format!(
            "it is {kind}, which holds no text; use `save_to` to download it"
        )))
    }
}

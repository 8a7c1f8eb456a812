//! Brave's web and image search APIs.

use reqwest::Method;
use reqwest::header::ACCEPT;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::api::{Api, send};
use super::error::Result;
use super::images::Image;
use super::search::{Hit, Query};

const DEFAULT_BASE_URL: &str = "https://api.search.brave.com";

#[derive(Deserialize)]
struct Found {
    /// Absent when nothing matches.
    web: Option<Results<Hit>>,
}

#[derive(Deserialize)]
struct Results<T> {
    results: Vec<T>,
}

#[derive(Deserialize)]
struct Picture {
    title: Option<String>,
    url: Option<String>,
    thumbnail: Option<Thumbnail>,
    properties: Option<Properties>,
}

#[derive(Deserialize)]
struct Thumbnail {
    src: Option<String>,
}

#[derive(Deserialize)]
struct Properties {
    url: Option<String>,
}

pub(super) async fn search(api: &Api, query: &Query<'_>) -> Result<Vec<Hit>> {
    let found: Found = get(api, "/res/v1/web/search", query, &[("text_decorations", "false")]).await?;
    Ok(found.web.map(|web| web.results).unwrap_or_default())
}

pub(super) async fn images(api: &Api, query: &Query<'_>) -> Result<Vec<Image>> {
    let Results::<Picture> { results } = get(api, "/res/v1/images/search", query, &[]).await?;
    let image = |picture: Picture| Image {
        title: picture.title,
        image: picture.properties.and_then(|properties| properties.url),
        thumbnail: picture.thumbnail.and_then(|thumbnail| thumbnail.src),
        url: picture.url,
    };
    Ok(results.into_iter().map(image).collect())
}

async fn get<T: DeserializeOwned>(api: &Api, path: &str, query: &Query<'_>, options: &[(&str, &str)]) -> Result<T> {
    let mut request = api
        .request(Method::GET, DEFAULT_BASE_URL, path)
        .await?
        .header(ACCEPT, "application/json");
    if let Some(key) = api.key() {
        request = request.header("X-Subscription-Token", key);
    }
    send(
        request
            .query(&[("q", query.text), ("count", &query.count.to_string())])
            .query(options),
    )
    .await?
    .json()
}

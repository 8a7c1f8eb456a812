//! DuckDuckGo has no API. Web search reads its pages for browsers without JavaScript, and image search calls the JSON
//! endpoint that its image page uses.

use std::sync::LazyLock;

use dom_query::{Document, Selection};
use regex::Regex;
use reqwest::header::REFERER;
use reqwest::{Method, RequestBuilder, StatusCode};
use serde::Deserialize;
use url::Url;

use super::api::Api;
use super::error::{Result, WebError};
use super::images::{Filters, Image};
use super::reply::Reply;
use super::search::{Hit, Query};

const DEFAULT_BASE_URL: &str = "https://duckduckgo.com/";
const DEFAULT_HTML_BASE_URL: &str = "https://html.duckduckgo.com/";
const ANY_REGION: &str = "wt-wt";

/// Finds the `vqd` token in the search page. The image endpoint requires it.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"vqd=["']?([\w-]+)"#).expect("the pattern is valid"));

#[derive(Deserialize)]
struct Images {
    results: Vec<Image>,
}

pub(super) async fn search(api: &Api, query: &Query<'_>) -> Result<Vec<Hit>> {
    let form = [("q", query.text), ("b", ""), ("l", ANY_REGION)];
    let request = api.request(Method::POST, DEFAULT_HTML_BASE_URL, "/html/").await?;
    let page = send_request(request.form(&form)).await?;
    tokio::task::spawn_blocking(move || hits(&page.text()))
        .await
        .map_err(WebError::failed)?
}

pub(super) async fn images(api: &Api, query: &Query<'_>, filters: &Filters) -> Result<Vec<Image>> {
    let size = filter(
        "size",
        filters.size.as_deref(),
        &["Small", "Medium", "Large", "Wallpaper"],
    )?;
    let kind = filter(
        "type",
        filters.type_image.as_deref(),
        &["photo", "clipart", "gif", "transparent", "line"],
    )?;
    let layout = filter("layout", filters.layout.as_deref(), &["Square", "Tall", "Wide"])?;
    // The comma-separated fields are time, size, colour, type, layout and licence.
    let filters = format!(",{size},,{kind},{layout},");

    let request = api.request(Method::GET, DEFAULT_BASE_URL, "/").await?;
    let page = send_request(request.query(&[("q", query.text)])).await?.text();
    let token = TOKEN
        .captures(&page)
        .ok_or_else(|| refused("its page has no search token"))?;
    let parameters = [
        ("o", "json"),
        ("q", query.text),
        ("l", ANY_REGION),
        ("vqd", &token[1]),
        ("p", "1"),
        ("f", &filters),
    ];
    let request = api.request(Method::GET, DEFAULT_BASE_URL, "/i.js").await?;
    let reply = send_request(request.query(&parameters)).await?;
    Ok(reply.json::<Images>()?.results)
}

/// DuckDuckGo refuses a client with many statuses (202, 301, 400, 403, 418 and 429), so only 200 counts as an answer.
async fn send_request(request: RequestBuilder) -> Result<Reply> {
    let reply = Reply::read(request.header(REFERER, DEFAULT_BASE_URL).send().await?).await?;
    if reply.status != StatusCode::OK {
        return Err(refused(&format!("it answered {}", reply.status)));
    }
    Ok(reply)
}

fn refused(evidence: &str) -> WebError {
    WebError::Failed(format!("DuckDuckGo is refusing automated searches: {evidence}"))
}

fn hits(html: &str) -> Result<Vec<Hit>> {
    let page = Document::from(html);
    // A CAPTCHA or an error page may come with status 200. A real results page has results, or says that it has none.
    if !page.select(".result, .no-results").exists() {
        return Err(refused("it sent a CAPTCHA or an error page in place of results"));
    }
    let normalized_text = |part: Selection| Some(part.text().split_whitespace().collect::<Vec<_>>().join(" "));
    let hit = |result: Selection| {
        let link = result.select_single("a.result__a");
        let url = link.attr("href").and_then(|href| link_target(&href));
        Hit {
            title: normalized_text(link),
            url,
            snippet: normalized_text(result.select_single(".result__snippet")),
        }
    };
    Ok(page.select(".result:not(.result--ad)").iter().map(hit).collect())
}

/// Returns a link's target URL, unwrapping DuckDuckGo's redirect if there is one.
fn link_target(href: &str) -> Option<String> {
    let link = Url::parse(DEFAULT_BASE_URL).ok()?.join(href).ok()?;
    if link.host_str() != Some("duckduckgo.com") {
        return Some(link.into());
    }
    link.query_pairs()
        .find(|(name, _)| name == "uddg")
        .map(|(_, target)| target.into_owned())
}

fn filter(name: &str, requested: Option<&str>, choices: &[&str]) -> Result<String> {
    let Some(requested) = requested.map(str::trim).filter(|requested| !requested.is_empty()) else {
        return Ok(String::new());
    };
    match choices.iter().find(|choice| choice.eq_ignore_ascii_case(requested)) {
        Some(choice) => Ok(format!("{name}:{choice}")),
        None => Err(WebError::InvalidArgument(format!(
            "the {name} must be one of {}",
            choices.join(", ")
        ))),
    }
}

//! Adapts a page that expects to be at the root of a host, and so uses root-relative URLs such as `/style.css`.
//!
//! This module prepends the preview's root to such URLs in HTML and CSS, and injects `page.js`, which does the same for
//! the URLs that scripts use. Security does not depend on this rewriting: a URL that is missed is blocked by the
//! preview's Content-Security-Policy.

use std::sync::LazyLock;

use axum::body::Body;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, ETAG};
use axum::response::Response;
use regex::bytes::{Captures, Regex};

use crate::error::{ApiError, Result};

/// A body is rewritten in memory. A response whose `Content-Length` exceeds this limit is passed on unchanged.
const MAX_TEXT_BYTES: usize = 16 << 20;
/// Rewriting makes each URL longer, so a body with more URLs than this is also passed on unchanged.
const MAX_URLS: usize = 50_000;
const PAGE_SCRIPT: &str = include_str!("../console/preview/page.js");

static TAG: LazyLock<Regex> = LazyLock::new(|| pattern(r"<[a-z][^<>]*>"));
/// In this pattern and the next, the preview's root is inserted between the two capture groups. A URL that starts with
/// `//` names another host, so it does not match.
static ATTRIBUTE_URL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(\s(?:src|href|action|formaction|poster)=["'])(/[^/])"#));
static STYLE_URL: LazyLock<Regex> = LazyLock::new(|| pattern(r#"((?-i:\burl)\(\s*["']?|@import\s+["'])(/[^/])"#));
/// Matches the text that must precede the injected script: a byte order mark, and the doctype with any comments before
/// it.
static PROLOGUE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\A(?:\xEF\xBB\xBF)?(?:(?:\s|<!--.*?-->|<\?xml[^>]*>)*<!doctype[^>]*>)?"));

/// Compiles a case-insensitive pattern that matches bytes, so that it works for any ASCII-compatible encoding.
fn pattern(source: &str) -> Regex {
    Regex::new(&format!("(?is-u){source}")).expect("the pattern is valid")
}

#[derive(Clone, Copy)]
pub(super) enum Syntax {
    Html,
    Css,
}

impl Syntax {
    /// Returns `None` for a response that is not to be rewritten.
    pub(super) fn of(response: &Response) -> Option<Self> {
        let header = |name| response.headers().get(name)?.to_str().ok();
        let length = header(CONTENT_LENGTH).and_then(|length| length.parse::<usize>().ok());
        if length.is_some_and(|length| length > MAX_TEXT_BYTES)
            || header(CONTENT_ENCODING).is_some()
            || response.status() == StatusCode::PARTIAL_CONTENT
        {
            return None;
        }
        match header(CONTENT_TYPE)?.split(';').next()?.trim() {
            "text/html" => Some(Self::Html),
            "text/css" => Some(Self::Css),
            _ => None,
        }
    }
}

pub(super) async fn apply(syntax: Syntax, response: Response, root: &str) -> Result<Response> {
    let (mut parts, body) = response.into_parts();
    let text = axum::body::to_bytes(body, MAX_TEXT_BYTES).await;
    let text =
        text.map_err(|error| ApiError::new(StatusCode::BAD_GATEWAY, format!("The page cannot be read: {error}")))?;
    let root = root.to_owned();
    let rewriting = tokio::task::spawn_blocking(move || {
        if has_too_many_urls(&text) {
            return Vec::<u8>::from(text);
        }
        match syntax {
            Syntax::Html => add_script(&rebase_html(&text, &root)),
            Syntax::Css => insert_root(&STYLE_URL, &text, &root),
        }
    });
    let rewritten = rewriting.await.map_err(ApiError::internal)?;
    parts.headers.remove(CONTENT_LENGTH);
    parts.headers.remove(ETAG);
    Ok(Response::from_parts(parts, Body::from(rewritten)))
}

fn has_too_many_urls(text: &[u8]) -> bool {
    let mut urls = ATTRIBUTE_URL.find_iter(text).chain(STYLE_URL.find_iter(text));
    urls.nth(MAX_URLS).is_some()
}

fn rebase_html(html: &[u8], root: &str) -> Vec<u8> {
    let html = TAG.replace_all(html, |tag: &Captures| insert_root(&ATTRIBUTE_URL, &tag[0], root));
    insert_root(&STYLE_URL, &html, root)
}

fn insert_root(url_pattern: &Regex, text: &[u8], root: &str) -> Vec<u8> {
    let with_root = |found: &Captures| [&found[1], root.as_bytes(), &found[2]].concat();
    url_pattern.replace_all(text, with_root).into_owned()
}

/// Injects `page.js` at the start of the page, so that it runs before the page's own scripts.
fn add_script(html: &[u8]) -> Vec<u8> {
    let is_utf16 = html.starts_with(b"\xFF\xFE") || html.starts_with(b"\xFE\xFF");
    if is_utf16 {
        return html.to_vec();
    }
    let (prologue, rest) = html.split_at(PROLOGUE.find(html).map_or(0, |found| found.end()));
    let has_import_map = memchr::memmem::find(html, b"importmap").is_some();
    let script = format!("<script data-has-import-map={has_import_map}>{PAGE_SCRIPT}</script>");
    [prologue, script.as_bytes(), rest].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_urls_that_start_at_the_root_are_changed() {
        for (html, expected) in [
            (r#"<a href="/">"#, r#"<a href="/R/">"#),
            ("<VIDEO SRC='/a'\nposter='/b'>", "<VIDEO SRC='/R/a'\nposter='/R/b'>"),
            ("<p style='background: url(/a)'>", "<p style='background: url(/R/a)'>"),
            (r#"<style>@import "/a";"#, r#"<style>@import "/R/a";"#),
        ] {
            assert_eq!(rebase_html(html.as_bytes(), "/R"), expected.as_bytes(), "{html}");
        }
        for html in [
            r#"<a href="a/b"><img src="//host/a">"#,
            r#"<script>let src="/a"; new URL("/a", base)</script>"#,
            r#"<code>&lt;a href="/a"&gt;</code>"#,
        ] {
            assert_eq!(rebase_html(html.as_bytes(), "/R"), html.as_bytes(), "{html}");
        }
    }

    #[tokio::test]
    async fn a_text_that_would_grow_too_much_is_left_alone() {
        let style = "url(/a)".repeat(MAX_URLS + 1);

        let response = apply(Syntax::Css, Response::new(style.clone().into()), "/R").await;

        let body = axum::body::to_bytes(response.ok().unwrap().into_body(), usize::MAX).await;
        assert_eq!(body.unwrap().len(), style.len());
    }

    #[test]
    fn the_script_follows_the_doctype() {
        for prologue in [
            "",
            "<!DOCTYPE html>",
            "\u{feff}",
            "\u{feff}<!-- a\nb -->\r\n<!doctype html>",
        ] {
            let page = add_script(format!("{prologue}<p>").as_bytes());
            assert!(page.starts_with(format!("{prologue}<script ").as_bytes()), "{prologue}");
        }
    }
}

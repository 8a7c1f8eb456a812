//! Converts web pages.

use dom_query::Document;
use dom_smoothie::Readability;
use htmd::HtmlToMarkdown;
use url::Url;

use crate::ConversionError;

/// The Markdown writer is recursive, so a page that nests deeper than this is converted to plain text.
const MAX_DEPTH: usize = 200;
/// Selects the elements that are not visible text, and inline images, whose bytes would fill the model's context.
const REMOVED_ELEMENTS: &str = "head, script, style, template, svg, iframe, img[src^='data:']";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Page {
    /// The title on a single line, or an empty string.
    pub title: String,
    pub markdown: String,
}

impl Page {
    pub fn new(title: &str, markdown: &str) -> Self {
        Self {
            title: title.split_whitespace().collect::<Vec<_>>().join(" "),
            markdown: markdown.trim().to_owned(),
        }
    }

    /// Serialises the page, so that the conversion process can send it to its parent.
    pub(crate) fn encode(&self) -> String {
        format!("{}\n{}", self.title, self.markdown)
    }

    pub(crate) fn decode(encoded: &str) -> Self {
        let (title, markdown) = encoded.split_once('\n').unwrap_or(("", encoded));
        Self::new(title, markdown)
    }
}

pub(crate) fn read(url: &Url, html: &str) -> Result<Page, ConversionError> {
    let document = Document::from(html);
    let title = document.select_single("title").text();
    resolve_links(&document, url);
    document.select(REMOVED_ELEMENTS).remove();
    if is_too_deep(&document) {
        return Ok(Page::new(&title, &document.text()));
    }
    let full_html = document.html();
    let mut reader = Readability::with_document(document, None, None).map_err(ConversionError::failed)?;
    // A page that does not look like an article, such as an index or a table, is converted whole. Article extraction
    // would keep one part of it and drop the rest.
    let article = if reader.is_probably_readable() {
        reader.parse().ok()
    } else {
        None
    };
    let content = article.map_or(full_html, |article| article.content);
    Ok(Page::new(
        &title,
        &HtmlToMarkdown::builder()
            .scripting_enabled(false)
            .build()
            .convert(&*content)?,
    ))
}

fn resolve_links(document: &Document, url: &Url) {
    let base = document.base_uri().and_then(|base| url.join(&base).ok());
    let base = base.as_ref().unwrap_or(url);
    for (selector, attribute) in [("a[href]", "href"), ("img[src]", "src")] {
        for node in document.select(selector).nodes() {
            match base.join(&node.attr_or(attribute, "")) {
                Ok(target) if target.scheme() != "javascript" => node.set_attr(attribute, target.as_str()),
                _ => node.remove_attr(attribute),
            }
        }
    }
}

fn is_too_deep(document: &Document) -> bool {
    let mut level = vec![document.root()];
    for _ in 0..MAX_DEPTH {
        level = level.iter().flat_map(|node| node.element_children()).collect();
    }
    !level.is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn markdown(html: &str) -> String {
        read(&"http://a.test/b/c".parse().unwrap(), html).unwrap().markdown
    }

    #[test]
    fn links_become_absolute_and_invisible_elements_are_removed() {
        let html = "<base href=/d/><style>p{}</style><a href=e>E</a> <a href=javascript:f()>F</a><script>g()</script>\
            <img src='data:image/png;base64,AA=='>";
        assert_eq!(markdown(html), "[E](http://a.test/d/e) F");
    }

    #[test]
    fn deep_nesting_does_not_overflow_the_stack() {
        for depth in [MAX_DEPTH - 10, 20_000] {
            assert_eq!(markdown(&format!("{}bottom", "<span>".repeat(depth))), "bottom");
        }
    }
}

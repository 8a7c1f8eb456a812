//! Renders a model's Markdown as HTML that is safe to insert into the page.
//!
//! The text's own markup never reaches the output, so the HTML needs no sanitising afterwards: raw HTML is shown as
//! text, and every tag comes from `pulldown_cmark`'s HTML writer, from the formula converter or from this file.

use linkify::{LinkFinder, LinkKind};
use percent_encoding::percent_decode_str;
use pulldown_cmark::{CodeBlockKind, CowStr, Event, LinkType, Tag, TagEnd, TextMergeStream, html};
use pulldown_cmark_escape::escape_html;

use super::{formulas, highlight, mathml, parse};

const WEB_SCHEMES: [&str; 3] = ["https://", "http://", "mailto:"];
/// The prefix of a citation link's text. The agent's prompt asks the model for this form.
const CITATION_PREFIX: &str = "citation:";

pub(super) fn to_html(markdown: &str) -> String {
    let formulas = parse::find_formulas(markdown);
    let converted = mathml::convert_all(&formulas);
    let render_formula = |index: usize| match converted.get(index) {
        Some(Some(mathml)) => mathml.clone(),
        _ => format!("<code>{}</code>", escaped(&markdown[formulas[index].range.clone()])),
    };
    let masked = formulas::mask(markdown, &formulas);
    let mut events = TextMergeStream::new(parse::events(&masked, &formulas, render_formula));
    let safe = std::iter::from_fn(|| Some(make_safe(events.next()?, &mut events)));
    let mut fragment = String::new();
    html::push_html(&mut fragment, safe);
    // The page's Content-Security-Policy forbids inline styles, so table alignment becomes a class. `<` is escaped in
    // text, so these patterns match only tags.
    fragment
        .replace("<th style=\"text-align: ", "<th class=\"")
        .replace("<td style=\"text-align: ", "<td class=\"")
}

/// Replaces `event` with a safe equivalent. Links, images and code blocks are rendered in one piece, so their inner
/// events are consumed from `rest`.
fn make_safe<'a>(event: Event<'a>, rest: &mut impl Iterator<Item = Event<'a>>) -> Event<'a> {
    let markup = |html: String| Event::InlineHtml(html.into());
    match event {
        // `<br>` is allowed because it is the only way to break a line in a table cell.
        Event::InlineHtml(tag) if matches!(&*tag, "<br>" | "<br/>" | "<br />") => Event::HardBreak,
        Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
        Event::Text(text) => markup(linkify(&text)),
        Event::InlineMath(rendered) => Event::InlineHtml(rendered),
        // A chat shows these line breaks. A file's preview hides them, because files are often wrapped to a width.
        Event::SoftBreak => Event::InlineHtml("<br class=\"soft\">\n".into()),
        Event::Start(Tag::HtmlBlock) => markup(html_block(&text_until(TagEnd::HtmlBlock, rest))),
        Event::Start(Tag::CodeBlock(kind)) => {
            let info = if let CodeBlockKind::Fenced(info) = kind {
                info
            } else {
                CowStr::from("")
            };
            let language = info.split([' ', ',', ':']).next().unwrap_or_default();
            markup(code_block(language, &text_until(TagEnd::CodeBlock, rest)))
        }
        Event::Start(Tag::Link {
            link_type, dest_url, ..
        }) => {
            let scheme = if link_type == LinkType::Email { "mailto:" } else { "" };
            markup(link(&format!("{scheme}{dest_url}"), &text_until(TagEnd::Link, rest)))
        }
        Event::Start(Tag::Image { dest_url, .. }) => markup(image(&dest_url, &text_until(TagEnd::Image, rest))),
        Event::TaskListMarker(is_done) => Event::Text(if is_done { "☑ " } else { "☐ " }.into()),
        // Footnotes are rendered without the HTML writer's anchors, which would let the text choose element ids.
        Event::FootnoteReference(label) => markup(format!("<sup>{}</sup>", escaped(&label))),
        Event::Start(Tag::FootnoteDefinition(label)) => {
            markup(format!("<div class=\"footnote\"><sup>{}</sup>", escaped(&label)))
        }
        other => other,
    }
}

fn text_until<'a>(end: TagEnd, events: impl Iterator<Item = Event<'a>>) -> String {
    let inside = events.take_while(|event| *event != Event::End(end));
    inside.fold(String::new(), |text, event| match event {
        Event::Text(more) | Event::Code(more) | Event::Html(more) | Event::InlineHtml(more) => text + &more,
        Event::SoftBreak | Event::HardBreak => text + " ",
        _ => text,
    })
}

/// Shows an HTML block as code. A block that is only a comment, such as the header of a converted document, is hidden.
fn html_block(html: &str) -> String {
    let comment_and_after = html.trim().strip_prefix("<!--").and_then(|rest| rest.split_once("-->"));
    let is_only_comment = comment_and_after.is_some_and(|(_, after)| after.is_empty());
    if is_only_comment {
        String::new()
    } else {
        code_block("html", html)
    }
}

fn code_block(language: &str, code: &str) -> String {
    let spans = highlight::tokens(language, code).map(|(class, text)| match class {
        Some(class) => format!("<span class=\"{class}\">{}</span>", escaped(text)),
        None => escaped(text),
    });
    format!(
        "<pre data-language=\"{}\"><code>{}</code></pre>",
        escaped(language),
        spans.collect::<String>()
    )
}

enum LinkTarget {
    Web,
    /// The path of a file in the thread. The page's script fetches the file, since the request may need an API key.
    File(String),
    Refused,
}

impl LinkTarget {
    fn from_url(url: &str) -> Self {
        let is_url_scheme = |scheme: &&str| {
            url.get(..scheme.len())
                .is_some_and(|start| start.eq_ignore_ascii_case(scheme))
        };
        let path = url.strip_prefix("sandbox:").unwrap_or(url);
        if WEB_SCHEMES.iter().any(is_url_scheme) {
            Self::Web
        } else if path.is_empty() || path.starts_with('#') || path.starts_with("//") || path.contains(':') {
            Self::Refused
        } else {
            Self::File(percent_decode_str(path).decode_utf8_lossy().into_owned())
        }
    }
}

fn link(url: &str, text: &str) -> String {
    let (class, text) = match text.strip_prefix(CITATION_PREFIX) {
        Some(title) => (" class=\"citation\"", title.trim()),
        None => ("", text),
    };
    let text = escaped(if text.is_empty() { url } else { text });
    match LinkTarget::from_url(url) {
        LinkTarget::Web => {
            let url = escaped(url);
            format!("<a{class} href=\"{url}\" title=\"{url}\" target=\"_blank\" rel=\"noreferrer\">{text}</a>")
        }
        LinkTarget::File(path) => format!(
            "<button type=\"button\" data-file=\"{}\">{text}</button>",
            escaped(&path)
        ),
        LinkTarget::Refused => text,
    }
}

/// Escapes `text` and links the URLs in it. Models often write bare URLs, which Markdown leaves as text.
fn linkify(text: &str) -> String {
    let spans = LinkFinder::new().kinds(&[LinkKind::Url]).spans(text);
    spans
        .map(|span| {
            if span.kind().is_some() {
                link(span.as_str(), "")
            } else {
                escaped(span.as_str())
            }
        })
        .collect()
}

/// An image on the web becomes a link, because loading it would send its URL, and any secret in the URL, to a third
/// party.
fn image(url: &str, description: &str) -> String {
    match LinkTarget::from_url(url) {
        LinkTarget::File(path) => format!(
            "<img data-file=\"{}\" alt=\"{}\">",
            escaped(&path),
            escaped(description)
        ),
        LinkTarget::Web => link(url, description),
        LinkTarget::Refused => escaped(description),
    }
}

fn escaped(text: &str) -> String {
    let mut html = String::with_capacity(text.len());
    escape_html(&mut html, text).expect("writing to a String cannot fail");
    html
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(cases: &[(&str, &str)]) {
        for (markdown, expected) in cases {
            let html = to_html(markdown);
            assert!(html.contains(expected), "{markdown:?} gave {html:?}");
        }
    }

    #[test]
    fn typical_model_output_is_rendered() {
        check(&[
            ("| a |\n|--:|\n| 1<br>2 |", "<td class=\"right\">1<br />\n2</td>"),
            (
                "[citation:The *Times*](https://a.example)",
                "rel=\"noreferrer\">The Times</a>",
            ),
            (
                "[citation:T](https://a.example)",
                "<a class=\"citation\" href=\"https://a.example\"",
            ),
            (
                "(see https://a.example/b_c?d&e).",
                ">https://a.example/b_c?d&amp;e</a>).</p>",
            ),
            (
                "`https://a.example` ftp://a.example",
                "<p><code>https://a.example</code> ftp://a.example</p>",
            ),
            ("<me@a.example>", "href=\"mailto:me@a.example\""),
            (
                "[it](sandbox:/mnt/a%20b.md)",
                "<button type=\"button\" data-file=\"/mnt/a b.md\">it</button>",
            ),
            ("![a chart](chart.png)", "<img data-file=\"chart.png\" alt=\"a chart\">"),
            (
                "```Rust,ignore\nfn\tf",
                "<code><span class=\"keyword\">fn</span>\tf</code></pre>",
            ),
            (
                "a[^1]\n\n[^1]: Source",
                "a<sup>1</sup></p>\n<div class=\"footnote\"><sup>1</sup>\n<p>Source</p>\n</div>",
            ),
            ("a\n\n<!-- aside -->\nb", "<p>a</p>\n<p>b</p>"),
            ("<!-- aside --> kept", "kept"),
            ("- [x] done", "<li>☑ done</li>"),
        ]);
    }

    #[test]
    fn characters_that_are_not_meant_as_markup_are_kept() {
        let kept = [
            "2*3*4",
            "x**2 + y**2",
            "(a+b)*(c+d)*e",
            "src/*/lib/*/a",
            "__init__",
            "~5~",
            "$5 to $9, or $5-$9",
            "$HOME/$USER and ${a}/${b}",
        ];
        for text in kept {
            assert_eq!(to_html(text), format!("<p>{text}</p>\n"));
        }
        check(&[
            ("one\ntwo", "<p>one<br class=\"soft\">\ntwo</p>"),
            ("*a* **b**c ~~d~~", "<em>a</em> <strong>b</strong>c <del>d</del>"),
            ("这是**重点**。", "<strong>重点</strong>"),
            (r"see \[1\], \$x\$", "<p>see [1], $x$</p>"),
            (r"`$a$` `\(b\)`", r"<code>$a$</code> <code>\(b\)</code>"),
            (
                "[$a$](https://a.example/$b$)",
                "/$b$\" target=\"_blank\" rel=\"noreferrer\">$a$</a>",
            ),
        ]);
    }

    #[test]
    fn formulas_become_mathml() {
        let subscript = "<math><msub><mi>a</mi><mn>1</mn></msub></math>";
        check(&[
            (
                r"é \(a_1\) &amp; $a_1$.",
                &format!("<p>é {subscript} &amp; {subscript}.</p>"),
            ),
            ("**$a_1$**", &format!("<strong>{subscript}</strong>")),
            ("$$\na\n=\n- b\n$$", "<p><math display=\"block\"><mi>a</mi><mo>=</mo>"),
            ("1. So\n   \\[\n   a^2\n   \\]", "<math display=\"block\"><msup>"),
            ("> $$\n> a\n> $$", "<math display=\"block\"><mi>a</mi></math>"),
            ("| a | b |\n|-|-|\n| $|x|$ | 2 |", "</math></td><td>2</td>"),
            (r"$\boxed{42}$", "<mn>42</mn>"),
            (r"$\color{red} a$", " data-style=\"color:"),
            (r"\(\unknown{a_1} <b>\)", r"<code>\(\unknown{a_1} &lt;b&gt;\)</code>"),
            (r"$\text{< b>}$", "&lt;"),
            (r"$\href{javascript:f()}{a}$", r"<code>$\href"),
            (r"$$\begin{align}a\label{b}\end{align}$$", r"<code>$$\begin"),
        ]);
    }

    #[test]
    fn deeply_nested_formulas_do_not_overflow_the_stack() {
        for opening in ["{", "a^{", r"\sqrt", r"\left(", r"\text{", "^", r"\begin{matrix}"] {
            let latex = opening.repeat(3990 / opening.len());
            assert!(to_html(&format!("$${latex}$$")).contains("<code>"), "{opening}");
        }
        let nested = format!("$${}a{}$$", "{".repeat(1990), "}".repeat(1990));
        assert!(to_html(&nested).contains("<mi>a</mi>"));
    }

    #[test]
    fn a_streaming_text_can_be_split_before_its_last_block() {
        let text = "# Title\n\nOne\ntwo\n\n1. a\n\n2. b\n\n   c\n\n```\nx\n\ny\n```\n\n    code\n\n    more\n\n\
                    | a |\n|-|\n| 1 |\n\n$$\na\n$$\n\n> b\n\n---\n\nEnd\n";
        for length in 0..=text.len() {
            let (finished, rest) = text.split_at(parse::last_block_start(&text[..length]));
            assert_eq!(to_html(finished) + &to_html(rest), to_html(text), "{finished:?}");
        }
        assert_eq!(&text[parse::last_block_start(text)..], "End\n");
    }

    #[test]
    fn short_table_rows_are_padded_only_in_proportion_to_the_text() {
        assert!(to_html("|a|b|c|\n|-|-|-|\n|1|").contains("<td>1</td><td></td><td></td>"));
        for (prefix, newline) in [("", "\n"), ("", "\r\n"), ("", "\r"), ("> ", "\n")] {
            let line = |text: &str| format!("{prefix}{text}{newline}");
            for row in ["x", "|-"] {
                let table = line(&"|a".repeat(300)) + &line(&"|-".repeat(300)) + &line(row).repeat(300);
                assert!(
                    to_html(&table).len() < 10 * table.len(),
                    "{prefix:?} {newline:?} {row:?}"
                );
            }
        }
    }

    #[test]
    fn nothing_in_the_text_becomes_markup() {
        check(&[
            ("a <img src=x onerror=f()>", "<p>a &lt;img src=x onerror=f()&gt;</p>"),
            (
                "a[^<b>]\n\n[^<b>]: c",
                "<sup>&lt;b&gt;</sup></p>\n<div class=\"footnote\"><sup>&lt;b&gt;</sup>",
            ),
            ("<script>f()</script>", "<pre data-language=\"html\"><code>&lt;"),
            (
                "[a](javascript:f()) [b](JaVa&#9;Script:f()) [c](data:text/html,x) [d](//a.example)",
                "<p>a b c d</p>",
            ),
            (
                "[<b>](https://a.example/\"onclick=f)",
                "/&quot;onclick=f\" target=\"_blank\" rel=\"noreferrer\">&lt;b&gt;<",
            ),
            ("![\"><b>](a.png)", "alt=\"&quot;&gt;&lt;b&gt;\">"),
            (
                "![far](https://a.example/a.png)",
                "<p><a href=\"https://a.example/a.png\"",
            ),
            (
                "```\"><b>\n</code>",
                "<pre data-language=\"&quot;&gt;&lt;b&gt;\"><code>&lt;/code&gt;</code>",
            ),
        ]);
    }
}

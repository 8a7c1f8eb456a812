//! Whatever a model writes, the console's HTML has only the tags and attributes that the renderer means to make.
#![no_main]

#[path = "../../crates/antler-server/src/console/formulas.rs"]
mod formulas;
#[path = "../../crates/antler-server/src/console/highlight.rs"]
mod highlight;
#[path = "../../crates/antler-server/src/console/languages.rs"]
mod languages;
#[path = "../../crates/antler-server/src/console/markdown.rs"]
mod markdown;
#[path = "../../crates/antler-server/src/console/mathml.rs"]
mod mathml;
#[expect(dead_code)]
#[path = "../../crates/antler-server/src/console/parse.rs"]
mod parse;

use std::sync::LazyLock;

use regex::Regex;

const TAGS: &str =
    "a|blockquote|br|button|code|del|div|em|h[1-6r]|img|li|ol|p|pre|span|strong|sup|table|tbody|t[dhr]|thead|ul";
const ATTRIBUTES: &str = r#"(alt|class|data-[a-z]+|rel|start|target|title|type)="|href="(?i:https?://|mailto:)"#;

const MATH_TAGS: &str = "[bisu]|math|m[ino]|menclose|merror|mfrac|mmultiscripts|mover|mpadded|mphantom|mprescripts|mroot|mrow|\
    mspace|msqrt|msub|msubsup|msup|mt[dr]|mtable|mtext|munder|munderover";
const MATH_ATTRIBUTES: &str = "accent|accentunder|class|data-style|depth|display|displaystyle|form|height|largeop|\
    linethickness|[lr]space|mathvariant|maxsize|minsize|movablelimits|notation|scriptlevel|stretchy|symmetric|voffset|width";

static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
    let html = format!(r#"({TAGS})( ({ATTRIBUTES})[^"]*")*"#);
    let math = format!(r#"({MATH_TAGS})( ({MATH_ATTRIBUTES})="[^"]*")*"#);
    Regex::new(&format!("^/?({html}|{math})( ?/)?>")).unwrap()
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    let html = markdown::to_html(text);
    assert!(html.split('<').skip(1).all(|tag| HARMLESS.is_match(tag)), "{html}");
});

//! A one-pass syntax highlighter that recognises comments, strings, numbers and keywords.
//!
//! A streaming reply is highlighted again each time it grows, and grammars built on regular expressions are too slow
//! for that.

use super::languages::{self, Language};

/// Splits `code` into tokens, each with its CSS class if it has one. Joined, the tokens are exactly `code`.
pub(super) fn tokens<'a>(language: &str, mut code: &'a str) -> impl Iterator<Item = (Option<&'static str>, &'a str)> {
    let language = languages::find(language);
    let mut after_whitespace = true;
    std::iter::from_fn(move || {
        let first_char = code.chars().next()?;
        let (class, length) = match language {
            Some(language) => language.next_token(code, first_char, after_whitespace),
            None => (None, code.len()),
        };
        let token;
        (token, code) = code.split_at(length);
        after_whitespace = first_char.is_whitespace();
        Some((class, token))
    })
}

impl Language {
    /// The class and the length of the token with which `code` starts.
    fn next_token(&self, code: &str, first_char: char, after_whitespace: bool) -> (Option<&'static str>, usize) {
        // `#` opens a comment only after whitespace or at the start of the code: in the shell, `$#` is a variable.
        let comment = self
            .comments
            .iter()
            .find(|(open, _)| code.starts_with(open) && (after_whitespace || *open != "#"));
        if let Some((open, close)) = comment {
            // The newline that closes a line comment is not part of the comment.
            let closing_length = close.trim_end().len();
            let length = match code[open.len()..].find(close) {
                Some(inner_length) => open.len() + inner_length + closing_length,
                None => code.len(),
            };
            return (Some("comment"), length);
        }
        if let Some(quote) = self.quotes.iter().find(|quote| code.starts_with(**quote)) {
            return (Some("string"), string_length(code, quote));
        }
        let word = code
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .next()
            .unwrap_or_default();
        match word {
            "" => (None, first_char.len_utf8()),
            _ if first_char.is_ascii_digit() => (Some("number"), word.len()),
            _ if self.has_keyword(word) => (Some("keyword"), word.len()),
            _ if code[word.len()..].starts_with('(') => (Some("call"), word.len()),
            _ => (None, word.len()),
        }
    }
}

/// The length of the string literal that opens `code`. A `'` or `"` string ends at the end of its line at the latest,
/// so that an unmatched quote miscolours only one line.
fn string_length(code: &str, quote: &str) -> usize {
    let mut inside = code.char_indices().skip(quote.len());
    while let Some((index, character)) = inside.next() {
        match character {
            '\\' => _ = inside.next(),
            '\n' if matches!(quote, "'" | "\"") => return index,
            _ if code[index..].starts_with(quote) => return index + quote.len(),
            _ => {}
        }
    }
    code.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_are_classified_and_no_text_is_lost() {
        for (language, code, expected) in [
            (
                "py",
                "def é(): return '\\'🦌' # 1\n2",
                "<def> <é>(): <return> <'\\'🦌'> <# 1>\n<2>",
            ),
            ("python", "\"\"\"a\n\"b\"\"\" c", "<\"\"\"a\n\"b\"\"\"> c"),
            ("bash", "echo $# it's\nfi", "echo $# it<'s>\n<fi>"),
            ("rust", "&'a /* open", "&'a </* open>"),
            ("SQL", "Select a -- b", "<Select> a <-- b>"),
            ("js", "`\\", "<`\\>"),
            ("unheard-of", "if 1", "if 1"),
        ] {
            let marked = tokens(language, code).map(|(class, text)| class.map_or(text.into(), |_| format!("<{text}>")));
            assert_eq!(marked.collect::<String>(), expected);
        }
    }
}

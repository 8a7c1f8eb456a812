//! Parses `.env` files in the dialect of `python-dotenv`, which is what DeerFlow users' files are written for.
//!
//! The `dotenvy` crate follows the shell instead: it drops the end of `pa$word`, and refuses unquoted spaces,
//! backslashes, and an apostrophe in some trailing comments.

use std::collections::BTreeMap;
use std::path::Path;

use crate::{ConfigError, Environment};

/// Returns the variables, and a warning for each line that was skipped. `${NAME}` is looked up in `env`, then among
/// the variables that earlier lines of the file have set.
pub(crate) fn parse(text: &str, file: &Path, env: &Environment) -> (BTreeMap<String, String>, Vec<ConfigError>) {
    let mut variables = BTreeMap::<String, String>::new();
    let mut warnings = Vec::new();
    let text = text.replace("\r\n", "\n");
    let mut lines = (1..).zip(text.split(['\n', '\r']));
    while let Some((number, line)) = lines.next() {
        let line = line.trim_start();
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        // A quoted value may span several lines. They are read from a copy of the iterator, so that an invalid
        // assignment skips only its first line.
        let mut later_lines = lines.clone();
        match parse_assignment(line, later_lines.by_ref().map(|(_, line)| line)) {
            Ok(Some((name, value))) => {
                let value = interpolate(&value, |name| env.get(name).or(variables.get(name).map(String::as_str)));
                variables.insert(name.to_owned(), value);
                lines = later_lines;
            }
            Ok(None) => {}
            Err(reason) => warnings.push(ConfigError::in_file(
                file,
                Some(number),
                format!("{reason}; the line is skipped"),
            )),
        }
    }
    (variables, warnings)
}

/// Parses the `NAME=value` assignment that starts on `line`. A name with no `=` sets nothing.
fn parse_assignment<'a>(
    line: &'a str,
    later_lines: impl Iterator<Item = &'a str>,
) -> Result<Option<(&'a str, String)>, &'static str> {
    let line = line
        .strip_prefix("export")
        .filter(|rest| rest.starts_with([' ', '\t']))
        .unwrap_or(line);
    let (name, raw_value) = match line.split_once('=') {
        Some((name, value)) => (name, Some(value)),
        None => (without_comment(line), None),
    };
    let name = name.trim().trim_matches('\'');
    if name.is_empty() || name.contains(char::is_whitespace) {
        return Err("expected NAME=value");
    }
    let Some(raw_value) = raw_value else { return Ok(None) };
    let value = match raw_value.trim_start().split_at_checked(1) {
        Some((quote @ ("\"" | "'"), rest)) => {
            let is_double_quoted = quote == "\"";
            parse_quoted(is_double_quoted, rest, later_lines).ok_or("the quotes must enclose the value")?
        }
        _ => without_comment(raw_value).trim().to_owned(),
    };
    Ok(Some((name, value)))
}

fn without_comment(text: &str) -> &str {
    let comment = text
        .match_indices('#')
        .find(|(at, _)| text[..*at].ends_with(char::is_whitespace));
    comment.map_or(text, |(at, _)| &text[..at])
}

/// Reads up to the closing quote, which may be on a later line and may be followed only by a comment.
fn parse_quoted<'a>(
    is_double_quoted: bool,
    first_line: &'a str,
    later_lines: impl Iterator<Item = &'a str>,
) -> Option<String> {
    let quote = if is_double_quoted { '"' } else { '\'' };
    let mut value = String::new();
    for line in std::iter::once(first_line).chain(later_lines) {
        let mut chars = line.chars();
        while let Some(char) = chars.next() {
            match char {
                '\\' => match chars.next() {
                    Some('n') if is_double_quoted => value.push('\n'),
                    Some('r') if is_double_quoted => value.push('\r'),
                    Some('t') if is_double_quoted => value.push('\t'),
                    Some(escaped) if escaped == quote || escaped == '\\' => value.push(escaped),
                    other => value.extend(std::iter::once('\\').chain(other)),
                },
                _ if char == quote => {
                    let after_quote = chars.as_str().trim();
                    let is_end_of_value = after_quote.is_empty() || after_quote.starts_with('#');
                    return is_end_of_value.then_some(value);
                }
                _ => value.push(char),
            }
        }
        value.push('\n');
    }
    None
}

/// Replaces `${NAME}` and `${NAME:-default}`.
fn interpolate<'a>(mut text: &'a str, lookup: impl Fn(&str) -> Option<&'a str>) -> String {
    let mut value = String::new();
    while let Some((before, rest)) = text.split_once("${")
        && let Some((reference, after)) = rest.split_once('}')
    {
        let (name, default) = reference.split_once(":-").unwrap_or((reference, ""));
        value.extend([before, lookup(name).unwrap_or(default)]);
        text = after;
    }
    value + text
}

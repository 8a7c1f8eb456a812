//! Expands environment variables in an MCP server's entry.

use serde_json::Value;

use crate::Environment;

/// Expands the variables in every string of `entry`. Returns the names of those that are not set.
pub(super) fn expand_entry(entry: &mut Value, env: &Environment) -> Vec<String> {
    let mut expander = Expander { env, unset: Vec::new() };
    for (key, value) in entry.as_object_mut().into_iter().flatten() {
        if key != "description" {
            let is_argument = key == "args";
            expander.expand_value(value, is_argument);
        }
    }
    expander.unset
}

struct Expander<'a> {
    env: &'a Environment,
    unset: Vec<String>,
}

impl Expander<'_> {
    fn expand_value(&mut self, value: &mut Value, is_argument: bool) {
        match value {
            Value::Object(fields) => fields
                .values_mut()
                .for_each(|field| self.expand_value(field, is_argument)),
            Value::Array(items) => items.iter_mut().for_each(|item| self.expand_value(item, is_argument)),
            Value::String(text) => *text = self.expand(text, is_argument),
            _ => {}
        }
    }

    /// A command argument may be a shell script. In an argument, `$NAME` is therefore expanded only if it is the whole
    /// text, and an unset variable is left as written. In other values an unset variable becomes empty, except that an
    /// unbraced `$NAME` inside a longer text is kept, since it may be part of a password.
    fn expand(&mut self, text: &str, is_argument: bool) -> String {
        let mut expanded = String::new();
        let mut rest = text;
        while let Some(start) = rest.find('$') {
            expanded += &rest[..start];
            let reference = Reference::at_start_of(&rest[start..]);
            rest = &rest[start + reference.written.len()..];
            let is_unambiguous = reference.is_braced || reference.written == text;
            // As in a shell, `${NAME:-default}` uses its default for an empty variable too.
            let value = self
                .env
                .get_raw(reference.name)
                .filter(|value| !value.is_empty() || reference.default.is_none());
            match value.or(reference.default) {
                Some(value) if is_unambiguous || !is_argument => expanded += value,
                None if is_unambiguous && !reference.name.is_empty() => {
                    self.unset.push(reference.name.to_owned());
                    if is_argument {
                        expanded += reference.written;
                    }
                }
                _ => expanded += reference.written,
            }
        }
        expanded + rest
    }
}

/// `$NAME`, `${NAME}`, `${env:NAME}` or `${NAME:-default}`.
struct Reference<'a> {
    written: &'a str,
    name: &'a str,
    default: Option<&'a str>,
    is_braced: bool,
}

impl<'a> Reference<'a> {
    /// Parses the reference at the start of `text`, which starts with `$`. If no name follows the `$`, the name is
    /// empty.
    fn at_start_of(text: &'a str) -> Self {
        if let Some((inner, _)) = text.strip_prefix("${").and_then(|rest| rest.split_once('}')) {
            let (name, default) = inner
                .split_once(":-")
                .map_or((inner, None), |(name, default)| (name, Some(default)));
            let written = &text[..inner.len() + "${}".len()];
            return Self {
                written,
                name: name.strip_prefix("env:").unwrap_or(name),
                default,
                is_braced: true,
            };
        }
        let name = text[1..]
            .split(|character: char| !character.is_ascii_alphanumeric() && character != '_')
            .next();
        let name = name.unwrap_or_default();
        Self {
            written: &text[..=name.len()],
            name,
            default: None,
            is_braced: false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_variable_syntax_is_expanded() {
        let env = Environment::from_pairs([("TOKEN", "t")], "/");
        for (text, as_value, as_argument, unset) in [
            ("$TOKEN", "t", "t", 0),
            ("--key=${TOKEN}", "--key=t", "--key=t", 0),
            ("${env:TOKEN}/${NOPE:-x}", "t/x", "t/x", 0),
            ("Bearer $TOKEN", "Bearer t", "Bearer $TOKEN", 0),
            ("pa$word$ ${é", "pa$word$ ${é", "pa$word$ ${é", 0),
            ("$NOPE", "", "$NOPE", 2),
            ("a${NOPE}", "a", "a${NOPE}", 2),
        ] {
            let mut expander = Expander {
                env: &env,
                unset: Vec::new(),
            };
            assert_eq!(
                [false, true].map(|is_argument| expander.expand(text, is_argument)),
                [as_value, as_argument]
            );
            // The text was expanded twice, so each unset variable is listed twice.
            assert_eq!(expander.unset.len(), unset, "{text}");
        }
    }
}

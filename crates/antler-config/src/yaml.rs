//! Parses YAML into typed values, with errors that name the file, the line and the key.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;

use serde::de::{Deserialize, DeserializeOwned, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, MessageFormatter, Options, Spanned, UserMessageFormatter};

use crate::ConfigError;
use crate::error::Result;

/// Parses `text`, which came from `file`. An empty document counts as `{}`. References to environment variables
/// (`$NAME`) are not expanded.
pub fn parse_yaml<T: DeserializeOwned>(text: &str, file: &Path) -> Result<T> {
    let is_empty = matches!(parse::<Option<IgnoredAny>>(text, file, options()), Ok(None));
    parse(if is_empty { "{}" } else { text }, file, options())
}

/// Parses into JSON values. Unquoted values such as `no` and `007` stay strings, because the parser cannot know here
/// whether the key expects a boolean, a number or text.
///
/// If a key is duplicated, the later one wins, as in PyYAML, and a warning is returned with the value.
pub(crate) fn parse_untyped(text: &str, file: &Path) -> Result<(Value, Option<ConfigError>)> {
    let mut options = options();
    options.strict_booleans = true;
    options.leading_zero_numbers_as_strings = true;
    match parse(text, file, options.clone()) {
        Ok(value) => Ok((value, None)),
        Err(error) => {
            // If the text parses once duplicate keys are allowed, then `error` was about a duplicate key.
            options.duplicate_keys = DuplicateKeyPolicy::LastWins;
            let message = "a key is written twice, and the later value is used".to_owned();
            Ok((parse(text, file, options)?, Some(ConfigError { message, ..error })))
        }
    }
}

/// Comments are discarded, because otherwise the parser refuses more than 32 in a row, and real files have pages of
/// them.
fn options() -> Options {
    serde_saphyr::options! { with_snippet: false, emit_comments: false }
}

fn parse<T: DeserializeOwned>(text: &str, file: &Path, options: Options) -> Result<T> {
    let mut track = serde_path_to_error::Track::new();
    let parsed = serde_saphyr::with_deserializer_from_str_with_options(text, options, |yaml| {
        T::deserialize(serde_path_to_error::Deserializer::new(yaml, &mut track))
    });
    // The snippet of lines around the error is left out of the message, because it may contain an API key.
    parsed.map_err(|error| {
        let error = error.without_snippet();
        let path = track.path().to_string();
        // In the path, `?` stands for an unknown key, and a lone `.` for the document's root.
        let key = path.trim_end_matches(['?', '.']);
        ConfigError {
            file: Some(file.to_owned()),
            line: error.location().map(|location| location.line()),
            key: (!key.is_empty()).then(|| key.to_owned()),
            message: UserMessageFormatter.format_message(error).into_owned(),
        }
    })
}

/// Maps the path of each key in a YAML or JSON text, such as `models[0].name`, to its line number and to whether its
/// value is a boolean. Every key in a stored path has a dot before it, even the first: `.models[0].name`.
#[derive(Default)]
pub(crate) struct KeyIndex(HashMap<String, KeyInfo>);

#[derive(Default)]
struct KeyInfo {
    line: u64,
    /// Whether the value is a boolean in YAML 1.1, as `no` is unless it is in quotes.
    is_boolean: bool,
}

impl KeyIndex {
    pub(crate) fn of(text: &str) -> Self {
        let mut options = options();
        options.duplicate_keys = DuplicateKeyPolicy::LastWins;
        // In the rare case that a JSON text is not also valid YAML, its error messages have no line numbers.
        serde_saphyr::from_str_with_options(text, options).unwrap_or_default()
    }

    /// A key that is missing from the file gets the line of its parent.
    pub(crate) fn line(&self, key: &str) -> Option<u64> {
        if let Some(info) = self.0.get(&format!(".{key}")) {
            return Some(info.line);
        }
        let parent_end = key.rfind(['.', '['])?;
        self.line(&key[..parent_end])
    }

    pub(crate) fn is_boolean(&self, key: &str) -> bool {
        self.0.get(&format!(".{key}")).is_some_and(|info| info.is_boolean)
    }

    /// Adds `nested`, the index of a nested value, with `prefix` prepended to its paths. In `nested`, the empty path
    /// refers to the nested value itself.
    fn add(&mut self, prefix: &str, line: u64, mut nested: Self) {
        nested.0.entry(String::new()).or_default().line = line;
        self.0.extend(
            nested
                .0
                .into_iter()
                .map(|(path, info)| (format!("{prefix}{path}"), info)),
        );
    }
}

impl<'de> Deserialize<'de> for KeyIndex {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

macro_rules! scalars_have_no_keys {
    ($($method:ident($($scalar:ty)?)),*) => {$(
        fn $method<E>(self $(, _: $scalar)?) -> std::result::Result<Self, E> {
            Ok(self)
        }
    )*};
}

impl<'de> Visitor<'de> for KeyIndex {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any YAML")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> std::result::Result<Self, A::Error> {
        while let Some((key, nested)) = map.next_entry::<Spanned<String>, Self>()? {
            self.add(&format!(".{}", key.value), key.referenced.line(), nested);
        }
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> std::result::Result<Self, A::Error> {
        let mut index = 0;
        while let Some(item) = items.next_element::<Spanned<Self>>()? {
            self.add(&format!("[{index}]"), item.referenced.line(), item.value);
            index += 1;
        }
        Ok(self)
    }

    fn visit_bool<E>(mut self, _: bool) -> std::result::Result<Self, E> {
        self.0.insert(
            String::new(),
            KeyInfo {
                line: 0,
                is_boolean: true,
            },
        );
        Ok(self)
    }

    scalars_have_no_keys!(
        visit_unit(),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );
}

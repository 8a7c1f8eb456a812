//! Typed, checked reading of one mapping in a [`Document`].
//!
//! This replaces derived `Deserialize`, because every key needs the same handling: null counts as absent, any scalar
//! may come from a variable, an error has a line number, and a key that is never read may be a misspelling. No message
//! repeats a value, which might be a secret.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::{Bound, RangeBounds};
use std::str::FromStr;
use std::time::Duration;

use serde_json::{Map, Value};

use crate::document::{Document, child_key};
use crate::error::Result;
use crate::{ConfigError, Secret};

/// Longer durations are capped at this value, so that adding one to the current time cannot overflow.
const MAX_DURATION: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

pub(crate) struct Section<'a> {
    document: &'a Document<'a>,
    /// The section's path in the document, such as `models[0]`.
    key: String,
    entries: Option<&'a Map<String, Value>>,
    /// The keys that have been looked up or ignored. Every other key of `entries` counts as unread.
    known: Vec<&'a str>,
}

impl<'a> Section<'a> {
    pub(crate) fn new(document: &'a Document<'a>, key: String, value: &'a Value) -> Result<Self> {
        if !value.is_object() && !value.is_null() {
            return Err(document.error(&key, "expected keys with values, such as `name: value`"));
        }
        Ok(Self {
            document,
            key,
            entries: value.as_object(),
            known: Vec::new(),
        })
    }

    pub(crate) fn error(&self, name: &str, message: impl ToString) -> ConfigError {
        self.document.error(&child_key(&self.key, name), message)
    }

    pub(crate) fn missing(&self, name: &str) -> ConfigError {
        let lookalike = self.unread_entries().find(|(written, _)| resembles(written, name));
        let hint = lookalike
            .map(|(written, _)| format!("; is `{written}` misspelt?"))
            .unwrap_or_default();
        self.error(name, format!("this key is required{hint}"))
    }

    pub(crate) fn warn(&self, name: &str, message: impl ToString) {
        self.document.warn(&child_key(&self.key, name), message);
    }

    /// Records a warning about a file that this document refers to, such as `.env`.
    pub(crate) fn add_warning(&self, warning: &ConfigError) {
        self.document.add_warning(warning);
    }

    /// Whether the key is written at all, even as null.
    pub(crate) fn has(&self, name: &str) -> bool {
        self.entries.is_some_and(|entries| entries.contains_key(name))
    }

    /// Marks keys as known without reading them.
    pub(crate) fn ignore(&mut self, names: &[&'a str]) {
        self.known.extend(names);
    }

    /// Returns whichever of a key's alternative `names` the file uses, or else the first.
    pub(crate) fn alias(&mut self, names: &[&'a str]) -> &'a str {
        let written: Vec<_> = names.iter().filter(|name| self.value(name).is_some()).collect();
        for overridden in written.iter().skip(1) {
            self.warn(overridden, format!("ignored, because `{}` means the same", written[0]));
        }
        written.first().map_or(names[0], |name| name)
    }

    pub(crate) fn value(&mut self, name: &'a str) -> Option<&'a Value> {
        #[cfg(test)]
        self.document
            .looked_up
            .borrow_mut()
            .push((child_key(&self.key, name), self.has(name)));
        self.known.push(name);
        self.entries?.get(name).filter(|value| !value.is_null())
    }

    pub(crate) fn text(&mut self, name: &'a str) -> Result<Option<String>> {
        self.value(name).map(|value| self.as_text(name, value)).transpose()
    }

    pub(crate) fn required_text(&mut self, name: &'a str) -> Result<String> {
        self.text(name)?
            .filter(|text| !text.trim().is_empty())
            .ok_or_else(|| self.missing(name))
    }

    pub(crate) fn texts(&mut self, name: &'a str) -> Result<Option<Vec<String>>> {
        let Some(value) = self.value(name) else { return Ok(None) };
        let items = value.as_array().ok_or_else(|| self.error(name, "expected a list"))?;
        let texts: Result<Vec<_>> = items.iter().map(|item| self.as_text(name, item)).collect();
        texts.map(Some)
    }

    pub(crate) fn flag(&mut self, name: &'a str) -> Result<Option<bool>> {
        self.parsed(name, "true or false", |text| match text.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Some(true),
            "false" | "no" | "off" | "0" => Some(false),
            _ => None,
        })
    }

    pub(crate) fn integer<T>(&mut self, name: &'a str, range: impl RangeBounds<T>) -> Result<Option<T>>
    where
        T: FromStr + PartialOrd + Display,
    {
        self.parsed(name, &format!("a whole number{}", describe_range(&range)), |text| {
            text.trim_end_matches(".0")
                .replace('_', "")
                .parse()
                .ok()
                .filter(|number| range.contains(number))
        })
    }

    pub(crate) fn number(&mut self, name: &'a str, range: impl RangeBounds<f64>) -> Result<Option<f64>> {
        self.parsed(name, &format!("a number{}", describe_range(&range)), |text| {
            text.parse()
                .ok()
                .filter(|number: &f64| number.is_finite() && range.contains(number))
        })
    }

    pub(crate) fn seconds(&mut self, name: &'a str) -> Result<Option<Duration>> {
        self.duration(name, "a number of seconds above 0", 1.0)
    }

    pub(crate) fn minutes(&mut self, name: &'a str) -> Result<Option<Duration>> {
        self.duration(name, "a number of minutes above 0", 60.0)
    }

    /// Reads a mapping as untyped JSON, with its variables expanded.
    pub(crate) fn json(&mut self, name: &'a str) -> Result<Option<Map<String, Value>>> {
        self.optional(name, |section| Ok(section.unread_json()))
    }

    /// Returns the unread keys as untyped JSON, with their variables expanded.
    pub(crate) fn unread_json(&self) -> Map<String, Value> {
        self.unread_entries()
            .map(|(name, value)| (name.clone(), self.document.expand(&child_key(&self.key, name), value)))
            .collect()
    }

    /// Reads a nested section. An absent section is read as empty.
    pub(crate) fn section<T>(&mut self, name: &'a str, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let value = self.value(name).unwrap_or(&Value::Null);
        Self::new(self.document, child_key(&self.key, name), value)?.read(read)
    }

    pub(crate) fn optional<T>(
        &mut self,
        name: &'a str,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        if self.value(name).is_none() {
            return Ok(None);
        }
        self.section(name, read).map(Some)
    }

    /// Reads each section of a list.
    pub(crate) fn list<T>(&mut self, name: &'a str, mut read: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let Some(value) = self.value(name) else {
            return Ok(Vec::new());
        };
        let items = value
            .as_array()
            .ok_or_else(|| self.error(name, "expected a list, each item starting with `- `"))?;
        let key = child_key(&self.key, name);
        (items.iter().enumerate())
            .map(|(index, item)| Self::new(self.document, format!("{key}[{index}]"), item)?.read(&mut read))
            .collect()
    }

    /// Reads each entry of a mapping whose keys are chosen by the user. An entry for which `read` returns `None` is
    /// left out.
    pub(crate) fn map<T>(
        &mut self,
        name: &'a str,
        mut read: impl FnMut(&mut Self, &'a str) -> Result<Option<T>>,
    ) -> Result<BTreeMap<String, T>> {
        self.section(name, |section| {
            let mut values = BTreeMap::new();
            for name in section.entries.into_iter().flat_map(Map::keys) {
                if let Some(value) = read(section, name)? {
                    values.insert(name.clone(), value);
                }
            }
            Ok(values)
        })
    }

    /// Reads a mapping whose values may be secrets, such as headers or environment variables.
    pub(crate) fn secrets(&mut self, name: &'a str) -> Result<BTreeMap<String, Secret>> {
        self.map(name, |values, name| Ok(values.text(name)?.map(Secret::new)))
    }

    /// Runs `read`, and then warns about unread keys that look like misspellings of known keys.
    pub(crate) fn read<T>(mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let value = read(&mut self)?;
        self.suggest(&self.known);
        Ok(value)
    }

    /// Warns about unread keys that resemble one of `names`.
    pub(crate) fn suggest(&self, names: &[&str]) {
        for (written, _) in self
            .unread_entries()
            .filter(|(written, _)| !names.contains(&written.as_str()))
        {
            if let Some(suggestion) = names.iter().find(|name| resembles(written, name)) {
                self.warn(written, format!("unknown key; did you mean `{suggestion}`?"));
            }
        }
    }

    /// Warns about every unread key, except the likely misspellings, which [`Self::read`] reports.
    pub(crate) fn warn_about_unread_keys(&self) {
        for (written, _) in self
            .unread_entries()
            .filter(|(written, _)| !self.known.iter().any(|name| resembles(written, name)))
        {
            self.warn(written, "unknown key, which is ignored");
        }
    }

    fn unread_entries(&self) -> impl Iterator<Item = (&'a String, &'a Value)> {
        self.entries
            .into_iter()
            .flatten()
            .filter(|(name, _)| !self.known.contains(&name.as_str()))
    }

    fn as_text(&self, name: &str, value: &Value) -> Result<String> {
        // A decimal number is refused, because YAML has already turned an unquoted `4.10` into 4.1.
        let text = if value.is_f64() { None } else { self.scalar(value) };
        text.ok_or_else(|| self.error(name, "expected text; put it in quotes"))
    }

    fn scalar(&self, value: &Value) -> Option<String> {
        match value {
            Value::String(text) => Some(self.document.variable(text).unwrap_or(text).to_owned()),
            Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
            Value::Null | Value::Array(_) | Value::Object(_) => None,
        }
    }

    fn parsed<T>(&mut self, name: &'a str, expected: &str, parse: impl FnOnce(&str) -> Option<T>) -> Result<Option<T>> {
        let Some(value) = self.value(name) else { return Ok(None) };
        let parsed = self.scalar(value).and_then(|text| parse(text.trim()));
        parsed
            .map(Some)
            .ok_or_else(|| self.error(name, format!("expected {expected}")))
    }

    fn duration(&mut self, name: &'a str, expected: &str, unit_in_seconds: f64) -> Result<Option<Duration>> {
        self.parsed(name, expected, |text| {
            let duration = Duration::try_from_secs_f64(text.parse::<f64>().ok()? * unit_in_seconds).ok()?;
            (!duration.is_zero()).then(|| duration.min(MAX_DURATION))
        })
    }
}

fn resembles(written: &str, known: &str) -> bool {
    let allowed_edits = if known.len() > 7 { 2 } else { 1 };
    strsim::osa_distance(&written.to_lowercase(), known) <= allowed_edits
}

fn describe_range<T: Display>(range: &impl RangeBounds<T>) -> String {
    match (range.start_bound(), range.end_bound()) {
        (Bound::Included(low), Bound::Included(high)) => format!(" from {low} to {high}"),
        (Bound::Included(low), _) => format!(" of at least {low}"),
        _ => String::new(),
    }
}

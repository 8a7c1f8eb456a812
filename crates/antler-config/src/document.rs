//! A parsed configuration file. It records the line of each key, expands `$NAME`, and collects warnings.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::error::Result;
use crate::section::Section;
use crate::yaml::{KeyIndex, parse_untyped};
use crate::{ConfigError, Environment};

pub(crate) struct Document<'a> {
    file: PathBuf,
    root: Value,
    index: KeyIndex,
    /// The variables for expanding `$NAME`, or `None` if the file's format has no such expansion.
    variables: Option<&'a Environment>,
    warnings: RefCell<Vec<String>>,
    /// Each key that was looked up, and whether the file has it.
    #[cfg(test)]
    pub(crate) looked_up: RefCell<Vec<(String, bool)>>,
}

impl<'a> Document<'a> {
    /// Fails if the text names a variable that is not set.
    pub(crate) fn yaml(text: &str, file: &Path, env: &'a Environment) -> Result<Self> {
        let (root, warning) = parse_untyped(text, file)?;
        let document = Self::new(root, text, file, Some(env));
        document
            .warnings
            .borrow_mut()
            .extend(warning.map(|warning| warning.to_string()));
        document.check_variables("", &document.root, env)?;
        Ok(document)
    }

    pub(crate) fn json(text: &str, file: &Path) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}');
        let root = serde_json::from_str(if text.trim().is_empty() { "{}" } else { text })
            .map_err(|error| ConfigError::in_file(file, Some(error.line() as u64), error))?;
        Ok(Self::new(root, text, file, None))
    }

    fn new(root: Value, text: &str, file: &Path, variables: Option<&'a Environment>) -> Self {
        Self {
            file: file.to_owned(),
            root,
            index: KeyIndex::of(text),
            variables,
            warnings: RefCell::default(),
            #[cfg(test)]
            looked_up: RefCell::default(),
        }
    }

    pub(crate) fn json_mut(&mut self) -> &mut Value {
        &mut self.root
    }

    pub(crate) fn root(&self) -> Result<Section<'_>> {
        Section::new(self, String::new(), &self.root)
    }

    pub(crate) fn error(&self, key: &str, message: impl ToString) -> ConfigError {
        let located = ConfigError::in_file(&self.file, self.index.line(key), message);
        ConfigError {
            key: (!key.is_empty()).then(|| key.to_owned()),
            ..located
        }
    }

    pub(crate) fn warn(&self, key: &str, message: impl ToString) {
        self.add_warning(&self.error(key, message));
    }

    pub(crate) fn add_warning(&self, warning: &ConfigError) {
        self.warnings.borrow_mut().push(warning.to_string());
    }

    pub(crate) fn take_warnings(&self) -> Vec<String> {
        self.warnings.take()
    }

    /// If `text` is `$NAME`, returns the value of that variable.
    pub(crate) fn variable(&self, text: &str) -> Option<&str> {
        self.variables?.get_raw(text.strip_prefix('$')?)
    }

    /// Prepares the value at `key` to be passed on as JSON, where no schema gives its type.
    ///
    /// A variable whose value parses as a number or a boolean is converted to that type, unless the setting's name ends
    /// in `key`, because an API key may be all digits. An unquoted `yes`, `no`, `on` or `off` is a boolean, as it is to
    /// PyYAML.
    pub(crate) fn expand(&self, key: &str, value: &Value) -> Value {
        match value {
            Value::Object(map) => map
                .iter()
                .map(|(name, value)| (name.clone(), self.expand(&child_key(key, name), value)))
                .collect(),
            Value::Array(items) => items
                .iter()
                .enumerate()
                .map(|(index, item)| self.expand(&format!("{key}[{index}]"), item))
                .collect(),
            Value::String(text) => match (self.variable(text), text.to_lowercase().as_str()) {
                (Some(expanded), _) => match expanded.parse() {
                    Ok(scalar @ (Value::Number(_) | Value::Bool(_))) if !key.ends_with("key") => scalar,
                    _ => expanded.into(),
                },
                (None, "yes" | "on" | "true") if self.index.is_boolean(key) => true.into(),
                (None, "no" | "off" | "false") if self.index.is_boolean(key) => false.into(),
                (None, _) => value.clone(),
            },
            scalar => scalar.clone(),
        }
    }

    fn check_variables(&self, key: &str, value: &Value, env: &Environment) -> Result<()> {
        match value {
            Value::Object(map) => map
                .iter()
                .try_for_each(|(name, value)| self.check_variables(&child_key(key, name), value, env)),
            Value::Array(items) => (items.iter().enumerate())
                .try_for_each(|(index, item)| self.check_variables(&format!("{key}[{index}]"), item, env)),
            Value::String(text) => match text.strip_prefix('$') {
                Some(name) if name.starts_with('{') => {
                    Err(self.error(key, "write a variable as $NAME, with no braces"))
                }
                Some(name) if env.get_raw(name).is_none() => Err(self.error(
                    key,
                    format!("the variable {name} is not set; set it in the environment or in .env"),
                )),
                _ => Ok(()),
            },
            _ => Ok(()),
        }
    }
}

pub(crate) fn child_key(parent: &str, name: &str) -> String {
    if parent.is_empty() {
        name.to_owned()
    } else {
        format!("{parent}.{name}")
    }
}

//! An error in a configuration file, with its location.

use std::path::{Path, PathBuf};
use std::{fmt, fs};

/// Displays as `FILE:LINE: KEY: message`, without the parts that are unknown.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct ConfigError {
    pub file: Option<PathBuf>,
    /// The line number, starting at 1.
    pub line: Option<u64>,
    /// A path such as `models[0].api_key`, or the name of an environment variable.
    pub key: Option<String>,
    pub message: String,
}

impl ConfigError {
    pub(crate) fn in_file(file: &Path, line: Option<u64>, message: impl ToString) -> Self {
        Self {
            file: Some(file.to_owned()),
            line,
            key: None,
            message: message.to_string(),
        }
    }

    /// An error with no file or line. `key` is a key path or the name of an environment variable.
    pub(crate) fn at_key(key: &str, message: impl ToString) -> Self {
        Self {
            file: None,
            line: None,
            key: Some(key.to_owned()),
            message: message.to_string(),
        }
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{}:{line}: ", file.display())?,
            (Some(file), None) => write!(f, "{}: ", file.display())?,
            (None, _) => {}
        }
        if let Some(key) = &self.key {
            write!(f, "{key}: ")?;
        }
        f.write_str(&self.message)
    }
}

pub(crate) type Result<T> = std::result::Result<T, ConfigError>;

/// Reads a text file. A byte order mark is honoured, since PowerShell saves UTF-16.
pub(crate) fn read_text(file: &Path) -> Result<String> {
    let unreadable = |reason: &dyn fmt::Display| ConfigError::in_file(file, None, format!("cannot be read: {reason}"));
    let bytes = fs::read(file).map_err(|error| unreadable(&error))?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        Err(unreadable(&"it is not valid UTF-8"))
    } else {
        Ok(text.into_owned())
    }
}

//! The environment variables and the working folder that are used to resolve the configuration.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fmt, io};

/// An immutable set of environment variables. The process's real environment is never modified, so child processes do
/// not inherit values from `.env`.
#[derive(Clone, PartialEq, Eq)]
pub struct Environment {
    variables: BTreeMap<String, String>,
    working_dir: PathBuf,
}

impl Environment {
    /// Captures the process's variables and working folder. [`Project::load`](crate::Project::load) later adds the
    /// variables from `.env` that are not already set.
    pub fn from_process() -> io::Result<Self> {
        let variables =
            env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        Ok(Self::from_pairs(variables, env::current_dir()?))
    }

    /// Creates an environment with only the given variables. `working_dir` must be absolute.
    pub fn from_pairs(
        pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
        working_dir: impl Into<PathBuf>,
    ) -> Self {
        let variables = pairs
            .into_iter()
            .map(|(name, value)| (name.into(), value.into()))
            .collect();
        Self {
            variables,
            working_dir: working_dir.into(),
        }
    }

    /// Creates an environment with no variables. `working_dir` must be absolute.
    pub fn empty(working_dir: impl Into<PathBuf>) -> Self {
        Self {
            variables: BTreeMap::new(),
            working_dir: working_dir.into(),
        }
    }

    #[must_use]
    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.variables.insert(name.to_owned(), value.to_owned());
        self
    }

    /// Returns a variable's trimmed value. A blank value counts as unset, because `.env` templates often leave values
    /// blank.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.get_raw(name).map(str::trim).filter(|value| !value.is_empty())
    }

    /// Returns all the variables, to pass to the project's Python code.
    pub fn variables(&self) -> &BTreeMap<String, String> {
        &self.variables
    }

    pub fn working_dir(&self) -> &Path {
        &self.working_dir
    }

    pub(crate) fn get_raw(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str)
    }

    /// Adds each variable of `defaults` that is not already set.
    pub(crate) fn with_defaults(mut self, defaults: BTreeMap<String, String>) -> Self {
        for (name, value) in defaults {
            if self.get(&name).is_none() {
                self.variables.insert(name, value);
            }
        }
        self
    }

    /// Makes a path absolute. A leading `~` means `$HOME`, and a relative path starts at the working folder.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        let in_home = match (self.get("HOME"), path.strip_prefix("~")) {
            (Some(home), Ok(relative)) => Some(Path::new(home).join(relative)),
            _ => None,
        };
        self.working_dir
            .join(in_home.as_deref().unwrap_or(path))
            .components()
            .collect()
    }
}

impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Environment")
            .field("variables", &self.variables.keys())
            .field("working_dir", &self.working_dir)
            .finish()
    }
}

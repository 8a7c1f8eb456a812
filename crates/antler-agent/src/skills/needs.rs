//! A skill's requirements on the shell, from the `needs` key of its front matter.

use serde::Deserialize;
use serde_json::Value;

#[derive(Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "Value")]
pub enum Needs {
    #[default]
    Nothing,
    Shell(ShellNeeds),
    /// `needs` could not be parsed, for this reason. The skill still loads, because a skill written for another agent
    /// may mean something else by `needs`.
    Unreadable(String),
}

#[derive(Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "`packages`, `programs` or `variables`")]
pub struct ShellNeeds {
    /// Python packages, by the names that `pip install` takes.
    pub(super) packages: Vec<String>,
    pub(super) programs: Vec<String>,
    /// Variables that `sandbox.environment` must set.
    pub(super) variables: Vec<String>,
}

impl From<Value> for Needs {
    fn from(value: Value) -> Self {
        match serde_json::from_value(value) {
            Ok(Some(needs)) => Self::Shell(needs),
            Ok(None) => Self::Nothing,
            Err(error) => Self::Unreadable(error.to_string()),
        }
    }
}

//! A skill's requirements on the shell, from the `needs` key of its front matter.

use serde::Deserialize;
use serde_json::Value;

use crate::ShellInventory;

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
    packages: Vec<String>,
    programs: Vec<String>,
    /// Variables that `sandbox.environment` must set.
    variables: Vec<String>,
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

impl Needs {
    /// See [`Skill::unmet_needs`](super::Skill::unmet_needs).
    pub(super) fn unmet(&self, shell: Option<&ShellInventory>) -> Option<String> {
        match (self, shell) {
            (Self::Nothing, _) => None,
            (Self::Unreadable(reason), _) => Some(format!("Its `needs` cannot be read: {reason}.")),
            (Self::Shell(_), None) => Some("Missing here: a shell.".to_owned()),
            (Self::Shell(needs), Some(shell)) => {
                let packages = needs.packages.iter().filter(|name| shell.lacks_package(name));
                let programs = needs.programs.iter().filter(|name| shell.lacks_program(name));
                let variables = needs.variables.iter().filter(|name| shell.lacks_variable(name));
                let missing: Vec<_> = packages.chain(programs).chain(variables).map(String::as_str).collect();
                (!missing.is_empty()).then(|| format!("Missing here: {}.", missing.join(", ")))
            }
        }
    }
}

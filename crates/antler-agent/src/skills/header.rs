//! The front matter of a skill.

use std::path::Path;

use antler_config::{ConfigError, parse_yaml};
use serde::Deserialize;

use super::needs::Needs;

const KEYS: [&str; 4] = ["name", "description", "license", "needs"];

/// The front matter of a `SKILL.md`.
#[derive(Debug, PartialEq, Eq, Deserialize)]
pub struct SkillHeader {
    pub name: String,
    pub description: String,
    pub license: Option<String>,
    #[serde(default)]
    pub needs: Needs,
}

impl SkillHeader {
    /// Reads the front matter of `text`, which came from `file`.
    pub fn parse(text: &str, file: &Path) -> Result<Self, ConfigError> {
        let Self {
            name,
            description,
            license,
            needs,
        } = front_matter(text, file)?;
        let name = name.trim().to_owned();
        let description = description.trim().to_owned();
        if name.is_empty() || description.is_empty() {
            return Err(config_error(file, "`name` and `description` must not be empty"));
        }
        Ok(Self {
            name,
            description,
            license,
            needs,
        })
    }
}

fn front_matter(text: &str, file: &Path) -> Result<SkillHeader, ConfigError> {
    let mut lines = text.lines();
    if lines.next().map(str::trim_end) != Some("---") || !lines.clone().any(|line| line.trim_end() == "---") {
        return Err(config_error(
            file,
            "it must open with front matter between two lines of ---",
        ));
    }
    // The empty first line replaces the opening `---`, so that errors give the file's line numbers.
    let yaml: Vec<_> = [""]
        .into_iter()
        .chain(lines.take_while(|line| line.trim_end() != "---"))
        .collect();
    parse_yaml(&yaml.join("\n"), file).or_else(|error| parse_yaml(&known_keys_only(&yaml), file).map_err(|_| error))
}

/// Blanks the lines of keys that only other agent programs read. Those are often not valid YAML, as in `argument-hint:
/// [file] [format]`.
fn known_keys_only(lines: &[&str]) -> String {
    let mut is_known = true;
    let known_lines = lines.iter().map(|line| {
        // A line that starts with a letter or digit begins a key. Any other line belongs to the key above it.
        if line.starts_with(char::is_alphanumeric) {
            is_known = line
                .split_once(':')
                .is_some_and(|(key, _)| KEYS.contains(&key.trim_end()));
        }
        if is_known { *line } else { "" }
    });
    known_lines.collect::<Vec<_>>().join("\n")
}

pub(super) fn config_error(file: &Path, message: impl ToString) -> ConfigError {
    ConfigError {
        file: Some(file.to_owned()),
        line: None,
        key: None,
        message: message.to_string(),
    }
}

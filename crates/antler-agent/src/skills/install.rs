//! Installs a skill atomically.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::Path;

use serde::de::IgnoredAny;

use super::archive::Archive;
use super::header::front_matter;
use super::{SKILL_FILE, SkillCategory, SkillHeader, Skills};
use crate::files::LockedFolder;

const KEYS: [&str; 8] =
    ["name", "description", "license", "allowed-tools", "metadata", "compatibility", "version", "author"];
const MAX_NAME_CHARS: usize = 64;
const MAX_DESCRIPTION_CHARS: usize = 1024;

#[derive(Debug, thiserror::Error)]
pub enum InstallError {
    #[error("The archive is no valid skill: {0}")]
    Invalid(String),
    #[error("A skill named `{0}` is already installed")]
    Exists(String),
    #[error("The skill could not be saved: {0}")]
    Io(#[from] io::Error),
}

pub(super) fn invalid(reason: impl ToString) -> InstallError {
    InstallError::Invalid(reason.to_string())
}

impl Skills {
    /// Unpacks a `.skill` archive among the custom skills, and gives its name. Blocks.
    pub fn install(&self, archive: File) -> Result<String, InstallError> {
        let mut archive = Archive::open(archive)?;
        let name = checked_name(&archive.skill_text()?)?;

        let custom = self.folder.join(SkillCategory::Custom.as_str());
        let _lock = LockedFolder::create(&custom)?;
        let target = custom.join(&name);
        if target.symlink_metadata().is_ok() || self.user_skills().any(|skill| skill.name() == name) {
            return Err(InstallError::Exists(name));
        }
        // The staging folder is hidden, so that no run finds a half-unpacked skill.
        let staging = tempfile::Builder::new().prefix(".installing").tempdir_in(&custom)?;
        archive.unpack(&staging.path().join(&name))?;
        fs::rename(staging.path().join(&name), target)?;
        File::open(&custom)?.sync_all()?;
        Ok(name)
    }
}

/// Validates the text of a `SKILL.md`, and returns the skill's name. The rules are stricter than for skills that the
/// user copies into the folder.
fn checked_name(text: &str) -> Result<String, InstallError> {
    let file = Path::new(SKILL_FILE);
    let SkillHeader { name, description, .. } = SkillHeader::parse(text, file).map_err(invalid)?;
    let keys: BTreeMap<String, IgnoredAny> = front_matter(text, file).map_err(invalid)?;
    if let Some(key) = keys.keys().find(|key| !KEYS.contains(&key.as_str())) {
        return Err(invalid(format!("its front matter has `{key}`, but may only have {}", KEYS.join(", "))));
    }
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'));
    if name.len() > MAX_NAME_CHARS || !name.split('-').all(is_word) {
        return Err(invalid(format!(
            "its name must be lower-case letters and digits joined by single hyphens, {MAX_NAME_CHARS} at most"
        )));
    }
    if description.chars().count() > MAX_DESCRIPTION_CHARS || description.contains(['<', '>']) {
        return Err(invalid(format!("its description may have {MAX_DESCRIPTION_CHARS} characters, and no < or >")));
    }
    Ok(name)
}

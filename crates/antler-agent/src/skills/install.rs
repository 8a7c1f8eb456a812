//! Installs a skill atomically.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use super::archive::Archive;
use super::{SKILL_FILE, SkillCategory, SkillHeader, Skills};
use crate::files::LockedFolder;

const MAX_NAME_CHARS: usize = 64;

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

/// The name of the skill whose `SKILL.md` is `text`. It becomes the name of a folder, so it has to be a plain one.
fn checked_name(text: &str) -> Result<String, InstallError> {
    let name = SkillHeader::parse(text, Path::new(SKILL_FILE)).map_err(invalid)?.name;
    let is_allowed = |character: char| character.is_alphanumeric() || "-_.:".contains(character);
    if name.chars().count() > MAX_NAME_CHARS
        || !name.starts_with(char::is_alphanumeric)
        || !name.chars().all(is_allowed)
    {
        return Err(invalid(format!(
            "its name must start with a letter or a digit, have only those and - _ . : after that, and have at most \
             {MAX_NAME_CHARS} characters"
        )));
    }
    Ok(name)
}

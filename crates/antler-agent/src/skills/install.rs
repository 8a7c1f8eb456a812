//! Installs, edits and deletes custom skills. A run never sees a partly written skill.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use super::archive::Archive;
use super::{PersonalSkills, SKILL_FILE, Skill, SkillCategory, SkillHeader, Skills};
use crate::files::{LockedFolder, read_text};

const MAX_NAME_CHARS: usize = 64;

#[derive(Debug, thiserror::Error)]
pub enum InstallError {
    #[error("The archive contains no valid skill: {0}")]
    Invalid(String),
    #[error("A skill named `{0}` is already installed")]
    Exists(String),
    #[error("SKILL.md is not valid: {0}")]
    InvalidText(String),
    #[error("The skill `{0}` cannot be changed: only custom skills that have their own folder can be changed")]
    NotEditable(String),
    #[error("The skill could not be saved: {0}")]
    Io(#[from] io::Error),
}

/// What to do when a skill of the same name is installed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfInstalled {
    Refuse,
    Replace,
}

pub(super) fn invalid(reason: impl ToString) -> InstallError {
    InstallError::Invalid(reason.to_string())
}

impl Skills {
    /// Unpacks a `.skill` archive among a user's skills or, if no user is given, among the shared custom skills.
    /// Returns the skill's name. Blocks.
    pub fn install(
        &self,
        archive: File,
        personal: Option<&PersonalSkills>,
        if_installed: IfInstalled,
    ) -> Result<String, InstallError> {
        let mut archive = Archive::open(archive)?;
        let name = checked_name(&archive.skill_text()?)?;

        let custom = personal.map_or_else(
            || self.folder.join(SkillCategory::Custom.as_str()),
            PersonalSkills::custom_folder,
        );
        let _lock = LockedFolder::create(&custom)?;
        let installed: Vec<Skill> = match personal {
            Some(personal) => self.personal(personal),
            None => self.installed_shared().collect(),
        };
        let new_folder = custom.join(&name);
        let old_folder = match installed.iter().find(|skill| skill.name() == name) {
            Some(old) if if_installed == IfInstalled::Replace => Some(old.editable_folder()?),
            None if new_folder.symlink_metadata().is_err() => None,
            _ => return Err(InstallError::Exists(name)),
        };
        // The staging folder is hidden, so that no run finds a half-unpacked skill.
        let staging = tempfile::Builder::new().prefix(".installing").tempdir_in(&custom)?;
        let unpacked = staging.path().join("new");
        archive.unpack(&unpacked)?;
        match old_folder {
            Some(folder) => {
                let backup = staging.path().join("old");
                fs::rename(folder, &backup)?;
                if let Err(error) = fs::rename(unpacked, folder) {
                    fs::rename(backup, folder)?;
                    return Err(error.into());
                }
            }
            None => fs::rename(unpacked, new_folder)?,
        }
        File::open(&custom)?.sync_all()?;
        Ok(name)
    }
}

impl Skill {
    /// The text of a custom skill's `SKILL.md`. Blocks.
    pub fn text(&self) -> Result<String, InstallError> {
        Ok(read_text(&self.editable_folder()?.join(SKILL_FILE))?)
    }

    /// Replaces a custom skill's `SKILL.md`, which must keep the skill's name. Blocks.
    pub fn set_text(&self, text: &str) -> Result<(), InstallError> {
        let header = SkillHeader::parse(text.trim_start_matches('\u{feff}'), Path::new(SKILL_FILE))
            .map_err(|error| InstallError::InvalidText(error.message))?;
        if header.name != self.name() {
            return Err(InstallError::InvalidText(format!("`name` must stay `{}`", self.name())));
        }
        Ok(LockedFolder::open(self.editable_folder()?)?.replace(&[(SKILL_FILE, text)])?)
    }

    /// Deletes a custom skill with all its files. Blocks.
    pub fn delete(&self) -> Result<(), InstallError> {
        Ok(LockedFolder::open(self.editable_folder()?)?.remove()?)
    }

    /// Returns the folder of a custom skill that may be edited. A `SKILL.md` directly in `custom` is refused, because
    /// that folder also holds the other skills. A symlink is refused, because its target does not belong to this skill.
    fn editable_folder(&self) -> Result<&Path, InstallError> {
        let is_linked = self.folder.is_symlink() || self.folder.join(SKILL_FILE).is_symlink();
        if self.category == SkillCategory::Custom && self.has_own_folder && !is_linked {
            Ok(&self.folder)
        } else {
            Err(InstallError::NotEditable(self.name().to_owned()))
        }
    }
}

/// The name of the skill whose `SKILL.md` is `text`. It becomes the name of a folder, so its length and characters are
/// restricted.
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

//! A user's own skills, which no other user sees. They are in `users/NAME/skills/custom/`, as in DeerFlow.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use antler_config::AppConfig;
use antler_sandbox::Mount;
use serde::{Deserialize, Serialize};

use super::SkillCategory;
use crate::files::{LockedFolder, read_text};

/// The path at which the agent sees a user's skills folder. It is outside the shared folder's mount, because no mount
/// point can be created in that read-only mount.
pub(super) const CONTAINER_PATH: &str = "/mnt/personal-skills";
/// The file that records which skills a user has enabled or disabled, in DeerFlow's format.
const SKILL_STATES_FILE: &str = "_skill_states.json";

#[derive(Clone, Debug)]
pub struct PersonalSkills {
    pub(super) folder: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SkillState {
    pub(super) enabled: bool,
}

impl PersonalSkills {
    /// Returns `None` if `config` has no per-user folder, in which case there are only shared skills.
    pub fn of(config: &AppConfig) -> Option<Self> {
        let paths = &config.paths;
        (paths.personal != paths.home).then(|| Self {
            folder: paths.personal.join("skills"),
        })
    }

    /// The folder that holds a folder for each skill. It may not exist.
    pub fn custom_folder(&self) -> PathBuf {
        self.folder.join(SkillCategory::Custom.as_str())
    }

    pub(crate) fn mount(&self) -> Mount {
        Mount {
            host_path: self.folder.clone(),
            container_path: CONTAINER_PATH.into(),
            read_only: true,
        }
    }

    /// Enables or disables a skill for this user. Blocks.
    pub fn set_enabled(&self, name: &str, enabled: bool) -> io::Result<()> {
        let folder = LockedFolder::create(&self.folder)?;
        let mut skill_states = self.skill_states()?;
        skill_states.insert(name.to_owned(), SkillState { enabled });
        folder.replace(&[(SKILL_STATES_FILE, &serde_json::to_string_pretty(&skill_states)?)])
    }

    /// A skill that the file does not list is enabled. Blocks.
    pub(super) fn skill_states(&self) -> io::Result<BTreeMap<String, SkillState>> {
        match read_text(&self.folder.join(SKILL_STATES_FILE))?.trim() {
            "" => Ok(BTreeMap::new()),
            text => serde_json::from_str(text)
                .map_err(|error| io::Error::other(format!("{SKILL_STATES_FILE} is broken: {error}"))),
        }
    }
}

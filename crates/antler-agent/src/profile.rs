//! The files in the data folder that are included in the system prompt.

use std::io;
use std::path::Path;

use antler_config::AppConfig;

use crate::files::{LockedFolder, blocking, read_text};

#[derive(Clone, Copy, Debug)]
pub enum Profile {
    /// `USER.md`: information about the user, which every agent gets.
    User,
    /// `SOUL.md`: the character of the default agent.
    DefaultSoul,
}

impl Profile {
    fn file_name(self) -> &'static str {
        match self {
            Self::User => "USER.md",
            Self::DefaultSoul => "SOUL.md",
        }
    }

    /// Returns the file's trimmed text, which is empty if the file is missing.
    pub async fn read(self, config: &AppConfig) -> io::Result<String> {
        let personal_folder = config.paths.personal.clone();
        blocking(move || self.read_from(&personal_folder)).await
    }

    pub async fn write(self, config: &AppConfig, text: String) -> io::Result<()> {
        let personal_folder = config.paths.personal.clone();
        blocking(move || LockedFolder::create(&personal_folder)?.replace(&[(self.file_name(), &text)])).await
    }

    pub(crate) fn read_from(self, personal_folder: &Path) -> io::Result<String> {
        let name = self.file_name();
        let text =
            read_text(&personal_folder.join(name)).map_err(|error| io::Error::other(format!("{name}: {error}")))?;
        Ok(text.trim().to_owned())
    }
}

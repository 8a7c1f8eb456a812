//! Custom agents, each a folder under `agents/` in its owner's data folder. An agent exists while its folder has a
//! `config.yaml`.

mod definition;
mod model_changes;
mod name;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use antler_config::{AppConfig, ConfigError, parse_yaml};
pub use definition::{AgentChanges, AgentSettings, CustomAgent};
pub use model_changes::ModelChanges;
pub use name::{AgentName, InvalidAgentName};

use crate::files::{LockedFolder, blocking, if_present, read_text};

const FOLDER: &str = "agents";
const SETTINGS_FILE: &str = "config.yaml";
const SOUL_FILE: &str = "SOUL.md";

/// These errors reach the model and HTTP clients, so none holds a host path.
#[derive(Debug, thiserror::Error)]
pub enum AgentError {
    #[error("there is no agent named `{0}`")]
    NotFound(AgentName),
    #[error("there already is an agent named `{0}`")]
    Exists(AgentName),
    #[error(transparent)]
    Invalid(#[from] ConfigError),
    #[error("the agent's files cannot be used: {0}")]
    Io(#[from] io::Error),
}

type Result<T> = std::result::Result<T, AgentError>;

#[derive(Clone, Debug)]
pub struct Agents {
    root: PathBuf,
}

impl Agents {
    pub fn new(config: &AppConfig) -> Self {
        Self {
            root: config.paths.personal.join(FOLDER),
        }
    }

    /// Returns all agents, sorted by name. An agent that cannot be read is logged and skipped.
    pub async fn list(self) -> Result<Vec<CustomAgent>> {
        blocking(move || self.load_all()).await
    }

    pub async fn exists(self, name: AgentName) -> Result<bool> {
        blocking(move || Ok(self.has_settings_file(&name))).await
    }

    pub async fn get(self, name: AgentName) -> Result<CustomAgent> {
        blocking(move || self.load(&name)).await
    }

    pub async fn create(self, name: AgentName, fields: AgentChanges) -> Result<CustomAgent> {
        blocking(move || {
            let folder = LockedFolder::create(&self.folder(&name))?;
            if self.has_settings_file(&name) {
                return Err(AgentError::Exists(name));
            }
            save(&folder, None, CustomAgent::blank(name).with_changes(fields))
        })
        .await
    }

    pub async fn update(self, name: AgentName, changes: AgentChanges) -> Result<CustomAgent> {
        blocking(move || {
            let folder = self.lock(&name)?;
            let old = self.load(&name)?;
            save(&folder, Some(&old), old.clone().with_changes(changes))
        })
        .await
    }

    pub(crate) async fn create_or_update(self, name: AgentName, fields: AgentChanges) -> Result<CustomAgent> {
        match self.clone().create(name, fields.clone()).await {
            Err(AgentError::Exists(name)) => self.update(name, fields).await,
            outcome => outcome,
        }
    }

    /// Deletes the agent's folder, including its memory.
    pub async fn delete(self, name: AgentName) -> Result<()> {
        blocking(move || Ok(self.lock(&name)?.remove()?)).await
    }

    pub(crate) fn folder(&self, name: &AgentName) -> PathBuf {
        self.root.join(name.as_str())
    }

    /// The blocking version of [`Self::list`].
    pub(crate) fn load_all(&self) -> Result<Vec<CustomAgent>> {
        let mut names = BTreeSet::new();
        for entry in if_present(fs::read_dir(&self.root))?.into_iter().flatten() {
            let folder_name = entry?.file_name();
            if let Some(name) = folder_name.to_str().and_then(|name| name.parse::<AgentName>().ok()) {
                names.insert(name);
            }
        }
        let load = |name| match self.load(name) {
            Err(AgentError::NotFound(_)) => None,
            loaded => loaded.inspect_err(|error| tracing::warn!(%name, "{error}")).ok(),
        };
        Ok(names.iter().filter_map(load).collect())
    }

    /// The blocking version of [`Self::get`].
    pub(crate) fn load(&self, name: &AgentName) -> Result<CustomAgent> {
        if !self.has_settings_file(name) {
            return Err(AgentError::NotFound(name.clone()));
        }
        let folder = self.folder(name);
        let display_path = Path::new(FOLDER).join(name.as_str()).join(SETTINGS_FILE);
        Ok(CustomAgent {
            name: name.clone(),
            settings: parse_yaml(&read_text(&folder.join(SETTINGS_FILE))?, &display_path)?,
            soul: read_text(&folder.join(SOUL_FILE))?.trim().to_owned(),
        })
    }

    fn has_settings_file(&self, name: &AgentName) -> bool {
        self.folder(name).join(SETTINGS_FILE).is_file()
    }

    fn lock(&self, name: &AgentName) -> Result<LockedFolder> {
        let folder = if_present(LockedFolder::open(&self.folder(name)))?;
        match folder {
            Some(folder) if self.has_settings_file(name) => Ok(folder),
            _ => Err(AgentError::NotFound(name.clone())),
        }
    }
}

/// Writes only the files that differ from `old`, since rewriting `config.yaml` loses its comments.
fn save(folder: &LockedFolder, old: Option<&CustomAgent>, new: CustomAgent) -> Result<CustomAgent> {
    let settings = serde_saphyr::to_string(&new.settings).map_err(io::Error::other)?;
    let mut files = Vec::new();
    if old.is_none_or(|old| old.soul != new.soul) {
        files.push((SOUL_FILE, new.soul.as_str()));
    }
    // The settings file is written last, because an agent exists as soon as it has one.
    if old.is_none_or(|old| old.settings != new.settings) {
        files.push((SETTINGS_FILE, &settings));
    }
    folder.replace(&files)?;
    Ok(new)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn agents(home: &Path) -> Agents {
        Agents {
            root: home.join(FOLDER),
        }
    }

    fn name() -> AgentName {
        "Keeper".parse().unwrap()
    }

    fn with_description(description: &str) -> AgentChanges {
        AgentChanges {
            description: Some(description.to_owned()),
            ..AgentChanges::default()
        }
    }

    fn write_settings(home: &Path, text: &str) -> PathBuf {
        let file = agents(home).folder(&name()).join(SETTINGS_FILE);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, text).unwrap();
        file
    }

    #[tokio::test]
    async fn any_description_round_trips() {
        let home = tempfile::tempdir().unwrap();
        for text in [
            "",
            "no",
            "null",
            "007",
            "a: b # c",
            " two\nlines \n",
            "$HOME",
            "鹿 \"'",
            &"long ".repeat(60),
        ] {
            let saved = agents(home.path())
                .create_or_update(name(), with_description(text))
                .await
                .unwrap();
            assert_eq!(saved.settings.description.as_deref(), Some(text));
            assert_eq!(agents(home.path()).get(name()).await.unwrap(), saved);
        }
    }

    #[tokio::test]
    async fn an_update_keeps_the_keys_that_it_does_not_know() {
        let home = tempfile::tempdir().unwrap();
        let file = write_settings(home.path(), "\u{feff}owner: ops\r\ntool_groups: []\r\n");
        let updated = agents(home.path())
            .update(name(), with_description("Herder"))
            .await
            .unwrap();
        assert_eq!(updated.settings.tool_groups, Some(Vec::new()));
        assert!(fs::read_to_string(file).unwrap().contains("owner: ops"));
    }

    #[tokio::test]
    async fn a_failed_update_leaves_the_agent_as_it_was() {
        let home = tempfile::tempdir().unwrap();
        let file = write_settings(home.path(), "tool_groups: {");
        let error = agents(home.path())
            .create_or_update(name(), with_description("Herder"))
            .await
            .unwrap_err();
        assert!(error.to_string().starts_with("agents/keeper/config.yaml"), "{error}");
        assert_eq!(fs::read_to_string(file).unwrap(), "tool_groups: {");
    }

    #[tokio::test]
    async fn only_one_concurrent_creation_succeeds() {
        let home = tempfile::tempdir().unwrap();
        let attempts = (0..8).map(|_| agents(home.path()).create(name(), AgentChanges::default()));
        let outcomes = tokio::task::JoinSet::from_iter(attempts).join_all().await;
        assert_eq!(outcomes.iter().flatten().count(), 1);
    }
}

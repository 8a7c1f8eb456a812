//! Reads and edits `extensions_config.json`, which users edit by hand and clients edit through the API. All I/O is
//! blocking.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use super::{ExtensionsConfig, Object, SERVERS, SKILLS, entries, spellings};
use crate::{AppConfig, ConfigError, Environment, Replacement};

#[derive(Debug, thiserror::Error)]
pub enum ExtensionsError {
    /// The requested change is invalid.
    #[error("{0}")]
    Invalid(ConfigError),
    #[error("nothing was saved, because extensions_config.json has an error; fix the file first: {0}")]
    Broken(ConfigError),
    #[error("extensions_config.json could not be saved: {0}")]
    Io(#[from] io::Error),
}

pub struct ExtensionsFile {
    path: PathBuf,
    env: Environment,
    loaded: Mutex<LoadedFile>,
}

struct LoadedFile {
    /// The text that was last read, so that each version is parsed and reported once. `None` means that there is no
    /// file.
    text: Result<Option<String>, ConfigError>,
    last_valid: Arc<ExtensionsConfig>,
    last_error: Option<ConfigError>,
}

impl ExtensionsFile {
    /// Creates the handle without reading the file.
    pub fn new(config: &AppConfig) -> Self {
        let loaded = Mutex::new(LoadedFile {
            text: Ok(None),
            last_valid: Arc::default(),
            last_error: None,
        });
        Self {
            path: config.paths.extensions_config_file.clone(),
            env: config.env.clone(),
            loaded,
        }
    }

    /// Returns the file's current contents, or the last valid version if the file is now invalid.
    pub fn current(&self) -> Arc<ExtensionsConfig> {
        let mut loaded = self.loaded.lock();
        self.refresh(&mut loaded);
        loaded.last_valid.clone()
    }

    /// The error in the file, if [`current`](Self::current) last returned an older version.
    pub fn last_error(&self) -> Option<ConfigError> {
        self.loaded.lock().last_error.clone()
    }

    pub fn enable_skill(&self, name: &str, enabled: bool) -> Result<Arc<ExtensionsConfig>, ExtensionsError> {
        self.edit(|raw| {
            raw[SKILLS][name]["enabled"] = enabled.into();
            Ok(())
        })
    }

    /// Sets the `enabled` key of an existing server, and leaves its other settings unchanged.
    pub fn enable_server(&self, name: &str, enabled: bool) -> Result<Arc<ExtensionsConfig>, ExtensionsError> {
        self.edit(|raw| {
            let servers_key = raw.as_object().map_or(SERVERS, spellings::servers_key);
            let entry = raw[servers_key].get_mut(name).and_then(Value::as_object_mut);
            let entry =
                entry.ok_or_else(|| ConfigError::at_key(&format!("{servers_key}.{name}"), "expected an object"))?;
            // An entry copied from another MCP client may have `disabled`, which could contradict the new `enabled`.
            entry.shift_remove("disabled");
            entry.insert("enabled".to_owned(), enabled.into());
            Ok(())
        })
    }

    /// Replaces all the servers. `servers` is in the format of [`ExtensionsConfig::masked_servers`], and a masked value
    /// (`***`) keeps the stored value.
    pub fn replace_servers(&self, servers: Object) -> Result<Arc<ExtensionsConfig>, ExtensionsError> {
        self.edit(|raw| {
            let servers_key = raw.as_object().map_or(SERVERS, spellings::servers_key);
            let mut new_servers = Object::new();
            for (name, sent) in servers {
                let stored = spellings::canonical(&raw[servers_key][&name]);
                let entry = entries::from_client(sent, &stored).map_err(|key| {
                    ConfigError::at_key(&format!("{servers_key}.{name}{key}"), "write the value in place of ***")
                })?;
                new_servers.insert(name, entry);
            }
            raw[servers_key] = new_servers.into();
            Ok(())
        })
    }

    fn refresh(&self, loaded: &mut LoadedFile) {
        let text = match fs::read_to_string(&self.path) {
            Ok(text) => Ok(Some(text)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(ConfigError::in_file(
                &self.path,
                None,
                format!("cannot be read: {error}"),
            )),
        };
        if text == loaded.text {
            return;
        }
        loaded.text = text.clone();
        let parsed = text.and_then(|text| match text {
            // Editors truncate a file before they write it. An empty file lists no MCP servers, so loading it at that
            // moment would stop them all.
            Some(text) if text.trim().is_empty() && !loaded.last_valid.raw.is_empty() => Err(ConfigError::in_file(
                &self.path,
                None,
                "the file is empty; write {} to clear it",
            )),
            text => ExtensionsConfig::parse(&text.unwrap_or_default(), &self.path, &self.env),
        });
        match parsed {
            Ok(config) => {
                config.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
                loaded.last_valid = Arc::new(config);
                loaded.last_error = None;
            }
            Err(error) => {
                tracing::error!("keeping the last valid MCP server and skill settings, if any: {error}");
                loaded.last_error = Some(error);
            }
        }
    }

    fn edit(
        &self,
        change: impl FnOnce(&mut Value) -> Result<(), ConfigError>,
    ) -> Result<Arc<ExtensionsConfig>, ExtensionsError> {
        // The path is resolved first, so that all processes lock the same folder, whatever symbolic links they use.
        let target = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
        let folder_path = target.parent().unwrap_or(&target);
        fs::create_dir_all(folder_path)?;
        let folder = File::open(folder_path)?;
        folder.lock()?;

        let before = self.current();
        if let Some(last_error) = self.last_error() {
            return Err(ExtensionsError::Broken(last_error));
        }
        let mut raw = Value::Object(before.raw.clone());
        let invalid = |error: ConfigError| ExtensionsError::Invalid(ConfigError { file: None, ..error });
        change(&mut raw).map_err(invalid)?;
        let text = format!("{raw:#}\n");
        self.check(&text, &before).map_err(invalid)?;
        Replacement::stage(&target, &text)?.commit()?;
        Ok(self.current())
    }

    /// Refuses a change that breaks an entry. An entry that was already broken does not block other changes.
    fn check(&self, text: &str, before: &ExtensionsConfig) -> Result<(), ConfigError> {
        for (name, server) in ExtensionsConfig::parse(text, &self.path, &self.env)?.mcp_servers {
            let was_valid = before.mcp_servers.get(&name).is_none_or(|old| old.transport.is_ok());
            // A disabled entry may be saved with an error, unless that error is a value of the wrong type.
            if was_valid && (server.enabled || server.is_malformed) {
                server.transport?;
            }
        }
        Ok(())
    }
}

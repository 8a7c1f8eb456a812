//! The configuration of a running server, which is reloaded when `config.yaml` changes.

use std::sync::Arc;

use parking_lot::{Mutex, RwLock};

use crate::app::Source;
use crate::error::Result;
use crate::{AppConfig, ConfigError};

#[derive(Debug)]
pub struct LiveConfig {
    current: RwLock<Arc<AppConfig>>,
    /// What the last reload read, so that each version is parsed and reported once: the file, `Ok(None)` if there was
    /// no file, or the error. The outer `Option` is `None` before the first reload.
    last_seen: Mutex<Option<Result<Option<Source>>>>,
}

impl LiveConfig {
    pub fn new(config: AppConfig) -> Self {
        Self {
            current: RwLock::new(Arc::new(config)),
            last_seen: Mutex::default(),
        }
    }

    /// The latest valid version. Does no I/O.
    pub fn current(&self) -> Arc<AppConfig> {
        Arc::clone(&self.current.read())
    }

    /// Reads `config.yaml` again, with blocking I/O, and applies it if its content has changed. An invalid file is
    /// logged once and otherwise ignored.
    pub fn reload(&self) {
        let mut last_seen = self.last_seen.lock();
        let current = self.current();
        let found = match &current.paths.config_file {
            Some(file) => Source::read(file.clone()).map(Some),
            None => Source::find(&current.env),
        };
        if last_seen.as_ref() == Some(&found) {
            return;
        }
        *last_seen = Some(found.clone());
        match found.and_then(|source| build_if_changed(&current, source)) {
            Ok(Some(next)) => {
                for warning in &next.warnings {
                    tracing::warn!("{warning}");
                }
                *self.current.write() = Arc::new(next);
                tracing::info!("config.yaml has changed; new runs use the new version");
            }
            Ok(None) => {}
            Err(error) => tracing::error!("keeping the last good configuration: {error}"),
        }
    }
}

fn build_if_changed(current: &AppConfig, source: Option<Source>) -> Result<Option<AppConfig>> {
    let Some(source) = source else { return Ok(None) };
    let mut next = AppConfig::build(Some(&source), current.env.clone())?;
    if next.database != current.database {
        next.database = current.database.clone();
        next.warnings
            .push("the database changes only at the next start".to_owned());
    }
    if next.sandbox.container != current.sandbox.container {
        next.sandbox.container = current.sandbox.container.clone();
        next.warnings
            .push("sandbox.use and the settings of containers change only at the next start".to_owned());
    }
    // An accidental edit must not turn off authentication on a server that listens on a network.
    if next.auth.is_none() && current.auth.is_some() {
        next.auth = current.auth.clone();
        next.warnings
            .push("authentication stays on, with the same keys, until the next start".to_owned());
    }
    if next == *current {
        return Ok(None);
    }
    // Editors truncate a file before they write it. An empty file has no `tools` key, so loading it at that moment
    // would enable all the default tools.
    if source.text.trim().is_empty() {
        return Err(ConfigError::in_file(
            &source.file,
            None,
            "the file is empty; restart to use the defaults",
        ));
    }
    Ok(Some(next))
}

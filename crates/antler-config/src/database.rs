//! The `database` and `checkpointer` sections.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::section::Section;
use crate::{ConfigError, Environment, Secret};

const FILE_NAME: &str = "antler.db";
const EXPECTED_URI: &str = "expected a URI such as postgres://USER:PASSWORD@HOST:5432/DATABASE";

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum DatabaseConfig {
    /// The path is absolute. The file and its folder may not exist yet.
    Sqlite { path: PathBuf },
    /// A database that any number of nodes can share. The URI may hold a password.
    Postgres { uri: Secret },
}

impl DatabaseConfig {
    /// `DATABASE_URI` takes precedence, then `checkpointer`, then `database`.
    pub(crate) fn read(root: &mut Section, home: &Path, env: &Environment) -> Result<Self> {
        let env_database = match env.get("DATABASE_URI") {
            Some(uri) => Some(Self::postgres(uri).ok_or_else(|| ConfigError::at_key("DATABASE_URI", EXPECTED_URI))?),
            None => None,
        };
        let checkpointer = root.section("checkpointer", |section| {
            let keys = BackendKeys {
                kind: "type",
                sqlite: "connection_string",
                postgres: "connection_string",
            };
            keys.read(section, env_database.as_ref(), |file| antler_sqlite_file(home, file))
        })?;
        let database = root.section("database", |section| {
            let keys = BackendKeys {
                kind: "backend",
                sqlite: "sqlite_dir",
                postgres: "postgres_url",
            };
            keys.read(section, env_database.as_ref(), |folder| {
                Some(env.resolve(folder).join(FILE_NAME))
            })
        })?;
        let configured = env_database.or(checkpointer).or(database);
        Ok(configured.unwrap_or_else(|| Self::Sqlite {
            path: Self::default_file(home),
        }))
    }

    pub fn default_file(home: &Path) -> PathBuf {
        home.join(FILE_NAME)
    }

    /// Returns `None` unless `uri` is a PostgreSQL URI. The scheme may name a Python driver, as in
    /// `postgresql+asyncpg://`.
    pub fn postgres(uri: &str) -> Option<Self> {
        (uri.starts_with("postgres") && uri.contains("://")).then(|| Self::Postgres { uri: Secret::new(uri) })
    }
}

/// The names of the keys that select a section's database backend and give each backend's location.
struct BackendKeys {
    kind: &'static str,
    sqlite: &'static str,
    postgres: &'static str,
}

impl BackendKeys {
    /// Returns the database that the section configures, if any. `env_database` comes from `DATABASE_URI`. If it is
    /// set, a section that selects PostgreSQL needs no URI of its own.
    fn read(
        &self,
        section: &mut Section,
        env_database: Option<&DatabaseConfig>,
        resolve_sqlite_path: impl FnOnce(&str) -> Option<PathBuf>,
    ) -> Result<Option<DatabaseConfig>> {
        let sqlite_path = section.text(self.sqlite)?;
        let uri = section.text(self.postgres)?;
        let postgres = uri.as_deref().and_then(DatabaseConfig::postgres);
        let kind = section.text(self.kind)?;
        let implied_kind = if postgres.is_some() { "postgres" } else { "sqlite" };
        match kind.as_deref().unwrap_or(implied_kind) {
            "sqlite" if sqlite_path.as_deref().and_then(DatabaseConfig::postgres).is_some() => {
                Err(section.error(self.sqlite, "expected a path for SQLite"))
            }
            "sqlite" => Ok(sqlite_path
                .as_deref()
                .and_then(resolve_sqlite_path)
                .map(|path| DatabaseConfig::Sqlite { path })),
            "memory" => Ok(None),
            "postgres" if postgres.is_none() && env_database.is_none() => {
                Err(section.error(self.postgres, EXPECTED_URI))
            }
            "postgres" => Ok(postgres),
            _ => Err(section.error(self.kind, "expected sqlite, memory or postgres")),
        }
    }
}

/// Returns the path of Antler's SQLite file for a connection string. That string may name DeerFlow's database, whose
/// format differs, so `NAME.db` becomes `NAME.antler.db`. Returns `None` if the string names no file.
fn antler_sqlite_file(home: &Path, connection_string: &str) -> Option<PathBuf> {
    let file = match connection_string.strip_prefix("file:") {
        Some(uri) => uri.split_once('?').map_or(uri, |(path, _)| path),
        None => connection_string,
    };
    if matches!(file, "" | ":memory:") {
        return None;
    }
    let path = home.join(file);
    Some(if file.ends_with(FILE_NAME) {
        path
    } else {
        path.with_extension(FILE_NAME)
    })
}

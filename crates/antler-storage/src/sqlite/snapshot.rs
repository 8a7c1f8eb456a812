//! Makes a consistent copy of the database while other processes write to it.

use std::io;
use std::path::{Path, PathBuf};

use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{ConnectOptions, Connection as _};

use crate::{Result, Storage, StorageError};

impl Storage {
    /// Copies the SQLite file at `path`, in any format version, to the new file `copy`. This neither migrates the file
    /// nor blocks its writers.
    pub async fn snapshot_sqlite(path: &Path, copy: &Path) -> Result<()> {
        let copy = copy
            .to_str()
            .ok_or_else(|| StorageError::unusable(copy.display(), io::ErrorKind::InvalidFilename))?;
        let options = SqliteConnectOptions::new()
            .filename(path)
            .read_only(true)
            .disable_statement_logging();
        let mut connection = options
            .connect()
            .await
            .map_err(|error| StorageError::unusable(path.display(), error))?;
        sqlx::query("VACUUM INTO $1")
            .bind(copy)
            .execute(&mut connection)
            .await?;
        Ok(connection.close().await?)
    }

    /// Returns the paths of the SQLite file and its auxiliary files. A backup holds one snapshot instead of these
    /// files.
    pub fn sqlite_files(path: &Path) -> Vec<PathBuf> {
        let with_suffix = |suffix| {
            let mut name = path.as_os_str().to_owned();
            name.push(suffix);
            name.into()
        };
        ["", "-wal", "-shm", "-journal", ".workers"].map(with_suffix).into()
    }
}

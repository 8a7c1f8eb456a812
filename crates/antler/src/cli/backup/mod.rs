//! `antler backup`: a copy of the data folder, which a server may be using. The copy is itself a data folder.

mod tree;

use std::fs::{self, File};
use std::io::{Write, stdout};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use antler_config::DatabaseConfig;
use antler_storage::Storage;
use anyhow::{Context, Result, bail, ensure};
use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

use super::ProjectFile;
use crate::Builder;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The folder to make. It must not exist yet
    path: PathBuf,
    #[command(flatten)]
    project: ProjectFile,
}

pub(crate) fn run(builder: &Builder, options: Options) -> Result<()> {
    let (_, config) = builder.load(options.project.path())?;
    let DatabaseConfig::Sqlite { path: database } = &config.database else {
        bail!("the database is PostgreSQL: back it up with `pg_dump --schema antler`, and then copy the data folder");
    };
    let home = &config.paths.home;
    let target = &options.path;
    ensure!(
        database.is_file(),
        "there is no database at {}; run this where the server is run",
        database.display()
    );
    back_up(home, database, &config.paths.toolbox, target)
        .with_context(|| format!("no backup was made at {}", target.display()))?;
    writeln!(stdout(), "{} is backed up to {}", home.display(), target.display())?;
    if !database.starts_with(home) {
        let location = database.display();
        writeln!(
            stdout(),
            "The database is at the top of the backup. To restore it, move it to {location}"
        )?;
    }
    Ok(())
}

fn back_up(home: &Path, database: &Path, toolbox: &Path, target: &Path) -> Result<()> {
    ensure!(target.symlink_metadata().is_err(), "it exists already");
    let target = std::path::absolute(target)?;
    let parent = canonicalize(target.parent().context("it has no parent folder")?)?;
    // The data folder may not exist yet if the database is kept elsewhere.
    let canonical_home = if home.try_exists()? {
        Some(canonicalize(home)?)
    } else {
        None
    };
    ensure!(
        canonical_home.as_ref().is_none_or(|home| !parent.starts_with(home)),
        "it lies inside the data folder"
    );
    let private = fs::Permissions::from_mode(0o700);
    let staging = tempfile::Builder::new()
        .prefix("unfinished-backup-")
        .permissions(private)
        .tempdir_in(&parent)?;

    // The database is copied first. Every file that the snapshot refers to already exists, so the backup includes it.
    let name = Path::new(database.file_name().context("the database has no name")?);
    let path_in_backup = match database.strip_prefix(home) {
        Ok(relative) if !relative.iter().any(|part| part == "..") => relative,
        // A database outside the data folder goes to the top of the backup.
        _ => name,
    };
    snapshot(database, &staging.path().join(path_in_backup)).context("the database could not be copied")?;
    if let Some(home) = canonical_home {
        let mut skipped = Storage::sqlite_files(&canonicalize(database)?);
        // Any files in the data folder that would be copied over the snapshot are skipped too.
        skipped.extend(Storage::sqlite_files(&home.join(path_in_backup)));
        // The toolbox is skipped: it is large, works only with this machine's Python, and can be reinstalled.
        skipped.extend(toolbox.canonicalize().ok());
        tree::copy(&home, staging.path(), &skipped)?;
    }

    match renameat_with(CWD, staging.path(), CWD, &target, RenameFlags::NOREPLACE) {
        // NFS does not support `NOREPLACE`. A plain rename is still safe, because it replaces only an empty folder.
        Err(Errno::INVAL) => fs::rename(staging.path(), &target)?,
        renamed => renamed?,
    }
    let _ = staging.keep();
    Ok(File::open(parent)?.sync_all()?)
}

fn snapshot(database: &Path, copy: &Path) -> Result<()> {
    let folder = copy.parent().context("the database has no folder")?;
    fs::create_dir_all(folder)?;
    let executor = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    executor.block_on(async {
        super::handle_sigxfsz()?;
        anyhow::Ok(Storage::snapshot_sqlite(database, copy).await?)
    })?;
    File::open(copy)?.sync_all()?;
    Ok(File::open(folder)?.sync_all()?)
}

fn canonicalize(path: &Path) -> Result<PathBuf> {
    path.canonicalize().with_context(|| path.display().to_string())
}

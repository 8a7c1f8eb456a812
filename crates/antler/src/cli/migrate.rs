//! `antler migrate`: copies the SQLite database to PostgreSQL. The SQLite file and the threads' files are not changed.

use std::io::{Write, stdout};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use antler_config::DatabaseConfig;
use antler_storage::{Storage, TransferProgress};
use anyhow::{Context, Result, ensure};

use super::ProjectFile;
use crate::Builder;

const REPORT_INTERVAL: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The PostgreSQL database, such as postgres://USER@HOST/DATABASE. It must hold no threads or other data of Antler's
    #[arg(long, value_name = "URI")]
    to: String,
    /// The SQLite file [default: the configured one, or else antler.db in the data folder]
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    #[command(flatten)]
    project: ProjectFile,
}

pub(crate) fn run(builder: &Builder, options: Options) -> Result<()> {
    ensure!(
        DatabaseConfig::postgres(&options.to).is_some(),
        "--to: expected a URI such as postgres://USER@HOST/DATABASE"
    );
    let (_, config) = builder.load(options.project.path())?;
    let home = &config.paths.home;
    let file = options.from.unwrap_or_else(|| match &config.database {
        DatabaseConfig::Sqlite { path } => path.clone(),
        DatabaseConfig::Postgres { .. } => DatabaseConfig::default_file(home),
    });
    ensure!(
        file.is_file(),
        "there is no database at {}; run this where the server is run, or pass --from",
        file.display()
    );

    let mut last_reported_at = Instant::now();
    let report = |TransferProgress {
                      table,
                      copied,
                      total,
                      is_verified,
                  }: TransferProgress<'_>| {
        let progress = match is_verified {
            true => "copied and verified".to_owned(),
            false if last_reported_at.elapsed() >= REPORT_INTERVAL => format!("of {total}"),
            false => return,
        };
        // A failure to print progress must not stop the copy. A broken standard output is reported at the end.
        let _ = writeln!(stdout(), "{table}: {copied} {progress}");
        last_reported_at = Instant::now();
    };
    let executor = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    executor
        .block_on(Storage::transfer(&file, &options.to, report))
        .context("nothing was migrated")?;
    let file = file.display();
    let home = home.display();
    writeln!(
        stdout(),
        "Copied {file} to PostgreSQL. To use the copy, set DATABASE_URI to its URI and start the server."
    )?;
    writeln!(
        stdout(),
        "Threads' files, agents and memory stay in {home}, which every node must share."
    )?;
    Ok(())
}

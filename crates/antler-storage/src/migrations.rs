//! The migrations from an empty database to the current format. A released migration never changes.

use sqlx::SqlSafeStr;
use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};

struct MigrationFiles {
    name: &'static str,
    sqlite: &'static str,
    postgres: &'static str,
}

macro_rules! migrations {
    ($($name:literal),* $(,)?) => {
        &[$(MigrationFiles {
            name: $name,
            sqlite: include_str!(concat!("../migrations/sqlite/", $name, ".sql")),
            postgres: include_str!(concat!("../migrations/postgres/", $name, ".sql")),
        }),*]
    };
}

const MIGRATIONS: &[MigrationFiles] = migrations![
    "0001_threads_and_runs",
    "0002_assistants",
    "0003_store",
    "0004_crons",
    "0005_usage",
    "0006_step_journal",
    "0007_store_order",
    "0008_deleted_threads",
    "0009_accounts",
    "0010_spending",
    "0011_steering",
    "0012_hosted_graphs",
    "0013_spans",
    "0014_previews",
];

pub(crate) const FORMAT_VERSION: i64 = MIGRATIONS.len() as i64;

pub(crate) fn sqlite() -> Migrator {
    migrator(|files| files.sqlite)
}

pub(crate) fn postgres() -> Migrator {
    migrator(|files| files.postgres)
}

fn migrator(text: fn(&MigrationFiles) -> &'static str) -> Migrator {
    let no_transaction = false;
    let migration = |(version, files): (i64, &MigrationFiles)| {
        Migration::new(
            version,
            files.name.into(),
            MigrationType::Simple,
            text(files).into_sql_str(),
            no_transaction,
        )
    };
    Migrator::with_migrations((1..).zip(MIGRATIONS).map(migration).collect())
}

pub(crate) fn explain(error: MigrateError) -> String {
    match error {
        MigrateError::VersionMissing(_) => {
            format!("a newer Antler wrote it; this one reads formats up to {FORMAT_VERSION}. Upgrade Antler")
        }
        other => other.to_string(),
    }
}

//! Copies a SQLite file into an empty PostgreSQL database, in one transaction that commits only once the copy is
//! verified.
//!
//! Tables and columns are read from the two databases, so a new migration needs no change here.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use futures::TryStreamExt;
use sqlx::{Connection as _, PgConnection};
use uuid::Uuid;

use crate::database::{Backend, ReadTransaction};
use crate::postgres::Address;
use crate::sql::{Argument, Row, Sql, Target};
use crate::{Result, Storage, StorageError};

/// An insert is sent when it reaches this many rows, or [`MAX_BATCH_BYTES`].
const MAX_BATCH_ROWS: usize = 500;
const MAX_BATCH_BYTES: usize = 4 << 20;

/// The progress of copying one table.
#[derive(Clone, Copy, Debug)]
pub struct TransferProgress<'a> {
    pub table: &'a str,
    pub copied: u64,
    pub total: u64,
    /// Whether the copy has been read back and found equal to the source.
    pub is_verified: bool,
}

impl Storage {
    /// Copies the SQLite file at `path`, which no process may be using, to the database at `uri`. On failure the target
    /// stays empty.
    pub async fn transfer(path: &Path, uri: &str, mut report: impl FnMut(TransferProgress<'_>)) -> Result<()> {
        let refuse_if_in_use = async |source: &Storage| match &*source.backend {
            Backend::Sqlite(file) if file.worker.has_other_processes().await? => Err(StorageError::unusable(
                path.display(),
                "a server has it open, and may still write to it; stop that server first",
            )),
            _ => Ok(()),
        };
        let address = Address::parse(uri)?;
        let source = Self::open_sqlite(path).await?;
        let outcome = async {
            refuse_if_in_use(&source).await?;
            let mut connection = address.connect_and_migrate().await?;
            let mut target = connection.begin().await?;
            let disable_timeout = Sql::new("SET LOCAL idle_in_transaction_session_timeout = 0");
            disable_timeout.execute(Target::Postgres(&mut target)).await?;
            let mut snapshot = source.begin_read().await?;
            let tables = tables(&mut snapshot, &mut target).await?;
            for table in &tables {
                if !table.lock_and_check_empty(&mut target).await? {
                    return Err(address.unusable(format!("it holds {} already; give an empty database", table.name)));
                }
            }
            for table in &tables {
                let sent = table.copy(&mut snapshot, &mut target, &mut report).await?;
                if table.read_back(&mut target).await? != sent {
                    return Err(address.unusable(format!("its copy of {} differs from the original", table.name)));
                }
                table.finish(&mut target).await?;
                report(TransferProgress {
                    table: &table.name,
                    copied: sent.rows,
                    total: sent.rows,
                    is_verified: true,
                });
            }
            refuse_if_in_use(&source).await?;
            Ok(target.commit().await?)
        };
        let outcome = outcome.await;
        source.close().await;
        outcome
    }
}

/// Lists the tables in creation order, so that each comes after those that its foreign keys refer to.
async fn tables(source: &mut ReadTransaction, target: &mut PgConnection) -> Result<Vec<Table>> {
    let names =
        Sql::new("SELECT name FROM sqlite_schema WHERE type = 'table' AND name != '_sqlx_migrations' ORDER BY rowid");
    let mut tables = Vec::new();
    for name in names.all(source, |row| Ok(row.text("name")?.into_owned())).await? {
        let columns = Sql::new(
            "SELECT column_name::text, data_type::text, is_identity = 'YES' AS is_identity FROM information_schema.columns
             WHERE table_schema = current_schema() AND table_name = $1",
        );
        let columns = columns
            .bind(name.as_str())
            .all(Target::Postgres(target), Column::read)
            .await?;
        // Skip tables that are not Antler's, which have no counterpart in the target.
        if !columns.is_empty() {
            tables.push(Table { name, columns });
        }
    }
    Ok(tables)
}

struct Table {
    name: String,
    columns: Vec<Column>,
}

struct Column {
    name: String,
    data_type: String,
    /// Whether this is an identity column, which takes the value of SQLite's `rowid`.
    is_identity: bool,
}

/// An order-independent checksum of a set of rows.
#[derive(Default, PartialEq)]
struct Digest {
    rows: u64,
    sum: u64,
}

impl Table {
    async fn lock_and_check_empty(&self, target: &mut PgConnection) -> Result<bool> {
        Sql::new(format!("LOCK TABLE {} IN EXCLUSIVE MODE", self.name))
            .execute(Target::Postgres(target))
            .await?;
        Ok(Sql::new(format!("SELECT 1 FROM {} LIMIT 1", self.name))
            .optional(Target::Postgres(target))
            .await?
            .is_none())
    }

    async fn copy(
        &self,
        source: &mut ReadTransaction,
        target: &mut PgConnection,
        report: &mut impl FnMut(TransferProgress<'_>),
    ) -> Result<Digest> {
        let count = Sql::new(format!("SELECT count(*) AS total FROM {}", self.name));
        let total = count.one(&mut *source).await?.unsigned("total")?;
        let selected = self.column_list(|column| {
            let source_name = if column.is_identity { "rowid" } else { &column.name };
            format!("{source_name} AS {}", column.name)
        });
        let mut rows = Sql::new(format!("SELECT {selected} FROM {}", self.name)).rows(source);
        let column_names = self.column_list(|column| column.name.clone());
        let insert = Sql::new(format!("INSERT INTO {} ({column_names})", self.name));
        let mut digest = Digest::default();
        let mut batch = Vec::new();
        let mut bytes = 0;
        while let Some(row) = rows.try_next().await? {
            let cells = self.cells(&row)?;
            digest.add(&cells);
            bytes += cells.iter().map(Argument::size).sum::<usize>();
            batch.push(cells);
            if batch.len() == MAX_BATCH_ROWS || bytes >= MAX_BATCH_BYTES || digest.rows == total {
                insert
                    .clone()
                    .push_rows(batch.drain(..))
                    .execute(Target::Postgres(target))
                    .await?;
                bytes = 0;
                report(TransferProgress {
                    table: &self.name,
                    copied: digest.rows,
                    total,
                    is_verified: false,
                });
            }
        }
        Ok(digest)
    }

    async fn read_back(&self, target: &mut PgConnection) -> Result<Digest> {
        let mut rows = Sql::new(format!("SELECT * FROM {}", self.name)).rows(Target::Postgres(target));
        let mut digest = Digest::default();
        while let Some(row) = rows.try_next().await? {
            digest.add(&self.cells(&row)?);
        }
        Ok(digest)
    }

    /// Advances the identity sequences past the copied rows, and updates the planner's statistics.
    async fn finish(&self, target: &mut PgConnection) -> Result<()> {
        let table = &self.name;
        for Column { name, .. } in self.columns.iter().filter(|column| column.is_identity) {
            let advance_sequence =
                format!("SELECT setval(pg_get_serial_sequence('{table}', '{name}'), max({name})) FROM {table}");
            Sql::new(advance_sequence).execute(Target::Postgres(target)).await?;
        }
        Sql::new(format!("ANALYZE {table}"))
            .execute(Target::Postgres(target))
            .await
            .map(drop)
    }

    fn column_list(&self, format_column: impl Fn(&Column) -> String) -> String {
        self.columns.iter().map(format_column).collect::<Vec<_>>().join(", ")
    }

    fn cells(&self, row: &Row) -> Result<Vec<Argument>> {
        self.columns.iter().map(|column| column.cell(row)).collect()
    }
}

impl Column {
    fn read(row: Row) -> Result<Self> {
        Ok(Self {
            name: row.text("column_name")?.into(),
            data_type: row.text("data_type")?.into(),
            is_identity: row.get("is_identity")?,
        })
    }

    fn cell(&self, row: &Row) -> Result<Argument> {
        Ok(match self.data_type.as_str() {
            "bigint" => row.get::<Option<i64>>(&self.name)?.into(),
            "boolean" => row.get::<Option<bool>>(&self.name)?.into(),
            "uuid" => row.get::<Option<Uuid>>(&self.name)?.into(),
            "bytea" => row.get::<Option<Vec<u8>>>(&self.name)?.into(),
            _ => row.text_or_null(&self.name)?.as_deref().into(),
        })
    }
}

impl Digest {
    fn add(&mut self, cells: &[Argument]) {
        let mut hasher = DefaultHasher::new();
        cells.hash(&mut hasher);
        self.rows += 1;
        self.sum = self.sum.wrapping_add(hasher.finish());
    }
}

//! Connecting to PostgreSQL, and bringing its schema up to date.

use std::time::Duration;

use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, PgConnection};

use crate::{Result, StorageError, migrations};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// The location of a database, and the credentials for it.
#[derive(Clone)]
pub(crate) struct Address(pub(super) PgConnectOptions);

impl Address {
    pub(crate) fn parse(uri: &str) -> Result<Self> {
        let invalid = |reason: String| StorageError::unusable("the database URI", reason);
        // sqlx would log this unknown parameter together with its secret value.
        if uri.contains("sslpassword=") {
            return Err(invalid("`sslpassword` is not supported; give an `sslkey` that is not encrypted".into()));
        }
        let options: PgConnectOptions = uri.parse().map_err(|error| {
            invalid(format!(
                "{error}. A password with / ? # or % in it must be percent-encoded, or given in PGPASSWORD"
            ))
        })?;
        let name = options.get_application_name().unwrap_or("antler").to_owned();
        Ok(Self(options.application_name(&name).disable_statement_logging()))
    }

    /// Connects, and migrates the database to the current format. Nodes that start together migrate one at a time.
    pub(crate) async fn connect_and_migrate(&self) -> Result<PgConnection> {
        let connecting = tokio::time::timeout(CONNECT_TIMEOUT, self.0.connect()).await;
        let mut connection =
            connecting.map_err(|_| self.unusable("it does not answer"))?.map_err(|error| self.unusable(error))?;
        configure(&mut connection).await.map_err(|error| self.unusable(error))?;
        let inspect = sqlx::query_as("SELECT getdatabaseencoding()::text, to_regnamespace('antler') IS NOT NULL");
        let (encoding, has_schema): (String, bool) = inspect.fetch_one(&mut connection).await?;
        if encoding != "UTF8" {
            return Err(self.unusable(format!("its encoding is {encoding}; create it with ENCODING 'UTF8'")));
        }
        let mut migrator = migrations::postgres();
        // Even `CREATE SCHEMA IF NOT EXISTS` needs a privilege that a role with an existing schema may lack.
        if !has_schema {
            migrator.create_schema("antler");
        }
        let migrated = migrator.run_direct(None, &mut connection, false).await;
        migrated.map_err(|error| self.unusable(migrations::explain(error)))?;
        Ok(connection)
    }

    /// Builds an error that names the database without revealing its password.
    pub(crate) fn unusable(&self, reason: impl ToString) -> StorageError {
        let options = &self.0;
        let user = options.get_username();
        let host = options.get_socket().map_or(options.get_host().into(), |folder| folder.to_string_lossy());
        let port = options.get_port();
        let database = options.get_database().unwrap_or(user);
        StorageError::unusable(format_args!("PostgreSQL's database {database} at {host}:{port} as {user}"), reason)
    }
}

/// Applies the settings that every connection needs:
///
/// - Our tables have their own schema, because some of DeerFlow's tables in the same database have the same names.
/// - A frozen node's transactions time out before its lease expires, so their locks do not block a takeover.
/// - Read committed lets a transaction that waited for a lock see what was committed while it waited.
pub(super) async fn configure(connection: &mut PgConnection) -> sqlx::Result<()> {
    let settings = "SET search_path = antler;
                    SET idle_in_transaction_session_timeout = '6s';
                    SET default_transaction_isolation = 'read committed';
                    SET client_min_messages = warning;
                    SET jit = off";
    sqlx::Executor::execute(connection, settings).await.map(drop)
}

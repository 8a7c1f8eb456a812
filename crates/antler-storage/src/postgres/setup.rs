//! Connecting to PostgreSQL, and bringing its schema up to date.

use std::time::Duration;

use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, Connection as _, Executor, PgConnection, Row as _};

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
            return Err(invalid(
                "`sslpassword` is not supported; give an `sslkey` that is not encrypted".into(),
            ));
        }
        if has_multiple_hosts(uri) {
            return Err(invalid(
                "it names several hosts, but only one is supported; use a host name that resolves to the primary"
                    .into(),
            ));
        }
        let options: PgConnectOptions = uri.parse().map_err(|error| {
            invalid(format!(
                "{error}. A password with / ? # or % in it must be percent-encoded, or given in PGPASSWORD"
            ))
        })?;
        let name = options.get_application_name().unwrap_or("antler").to_owned();
        // PgBouncer refuses `extra_float_digits` at the start of a connection, and no column holds floats.
        Ok(Self(
            options
                .application_name(&name)
                .extra_float_digits(None)
                .disable_statement_logging(),
        ))
    }

    /// Connects, and migrates the database to the current format. Nodes that start together migrate one at a time.
    pub(crate) async fn connect_and_migrate(&self) -> Result<PgConnection> {
        let connected = tokio::time::timeout(CONNECT_TIMEOUT, self.connect_to_dedicated_session()).await;
        let mut connection = connected.map_err(|_| self.unusable("it does not answer"))??;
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
        let target_version = None;
        let skips_scripts = false;
        let migrated = migrator
            .run_direct(target_version, &mut connection, skips_scripts)
            .await;
        migrated.map_err(|error| self.unusable(migrations::explain(error)))?;
        Ok(connection)
    }

    /// Connects to a database that is not Antler's, without changing its settings or its schema.
    pub(crate) async fn connect_without_setup(&self) -> Result<PgConnection> {
        let connected = tokio::time::timeout(CONNECT_TIMEOUT, self.0.connect()).await;
        connected
            .map_err(|_| self.unusable("it does not answer"))?
            .map_err(|error| self.unusable(error))
    }

    async fn connect_to_dedicated_session(&self) -> Result<PgConnection> {
        let mut connection = self.0.connect().await.map_err(|error| self.unusable(error))?;
        let shares_sessions = self.shares_sessions(&mut connection).await;
        if shares_sessions.map_err(|error| self.unusable(error))? {
            return Err(self.unusable(
                "a pooler in transaction mode shares its sessions between clients, but Antler needs its own for \
                 LISTEN, prepared statements and settings. Use session mode, or connect directly",
            ));
        }
        Ok(connection)
    }

    /// Detects a pooler in transaction mode. A second connection opens a transaction. Such a pooler then either gives
    /// that connection the server process that `connection` last used, or moves `connection` to a different process.
    async fn shares_sessions(&self, connection: &mut PgConnection) -> sqlx::Result<bool> {
        let first_pid = backend_pid(connection).await?;
        let mut other = self.0.connect().await?;
        let mut transaction = other.begin().await?;
        let is_shared =
            backend_pid(&mut transaction).await? == first_pid || backend_pid(connection).await? != first_pid;
        transaction.rollback().await?;
        other.close().await?;
        Ok(is_shared)
    }

    /// Builds an error that names the database without revealing its password.
    pub(crate) fn unusable(&self, reason: impl ToString) -> StorageError {
        let options = &self.0;
        let user = options.get_username();
        let host = options
            .get_socket()
            .map_or(options.get_host().into(), |folder| folder.to_string_lossy());
        let port = options.get_port();
        let database = options.get_database().unwrap_or(user);
        StorageError::unusable(
            format_args!("PostgreSQL's database {database} at {host}:{port} as {user}"),
            reason,
        )
    }
}

/// Returns the id of the connection's server process. The query is not prepared, because a prepared statement would
/// fail behind a pooler in transaction mode.
async fn backend_pid(connection: &mut PgConnection) -> sqlx::Result<i32> {
    connection.fetch_one("SELECT pg_backend_pid()").await?.try_get(0)
}

/// Whether the URI has a list of hosts, which libpq would try in turn.
fn has_multiple_hosts(uri: &str) -> bool {
    let (location, query) = uri.split_once('?').unwrap_or((uri, ""));
    let after_credentials = location
        .rsplit_once('@')
        .or_else(|| location.split_once("://"))
        .map_or("", |(_, rest)| rest);
    let hosts = after_credentials.split('/').next().unwrap_or_default();
    hosts.contains(',')
        || query
            .split('&')
            .any(|parameter| parameter.starts_with("host=") && parameter.contains(','))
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
    connection.execute(settings).await.map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_comma_in_the_host_list_means_multiple_hosts() {
        for uri in [
            "postgres://a,b/db",
            "postgres://u:p@a:1,b:2/db?sslmode=require",
            "postgres:///db?host=a,b",
        ] {
            assert!(has_multiple_hosts(uri), "{uri}");
        }
        for uri in [
            "postgres://u:p,q@a/db",
            "postgres://a/d,b",
            "postgres://a/db?application_name=x,y",
        ] {
            assert!(!has_multiple_hosts(uri), "{uri}");
        }
    }
}

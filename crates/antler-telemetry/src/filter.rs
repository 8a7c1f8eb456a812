//! The filter that selects which events are logged.

use tracing_subscriber::EnvFilter;

/// The default filter for CLI commands and for programs that embed Antler. They report failed runs and model retries
/// themselves, so this filter hides those warnings.
pub const QUIET_LOG: &str = "warn,antler_runtime::execution=error,antler_model=error";

/// Builds the filter from `RUST_LOG`, or from `default` if that is unset or empty.
pub fn log_filter(default: &str) -> EnvFilter {
    let directives = std::env::var(EnvFilter::DEFAULT_ENV)
        .ok()
        .filter(|directives| !directives.is_empty());
    // rmcp logs an MCP server's URL, and async-openai a reply that it cannot parse. Either can contain an API key, so
    // both are off unless the filter names them.
    //
    // PostgreSQL's notices are also off unless the filter names them. If a request is cancelled during its commit, sqlx
    // follows the commit with a rollback, and PostgreSQL then warns about that harmless statement.
    EnvFilter::new(format!(
        "rmcp=off,async_openai=off,sqlx::postgres::notice=off,{}",
        directives.as_deref().unwrap_or(default)
    ))
}

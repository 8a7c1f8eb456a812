//! The filter that selects which events are logged.

use tracing_subscriber::EnvFilter;

/// The default filter for a command or an embedding program, which reports failed runs and model retries itself.
pub const QUIET_LOG: &str = "warn,antler_runtime::execution=error,antler_model=error";

/// Builds the filter from `RUST_LOG`, or from `default` if that is unset or empty.
pub fn log_filter(default: &str) -> EnvFilter {
    let directives = std::env::var(EnvFilter::DEFAULT_ENV).ok().filter(|directives| !directives.is_empty());
    // rmcp's log lines can contain an MCP server's URL, including its API key, so they are off unless the filter names
    // `rmcp`.
    EnvFilter::new(format!("rmcp=off,{}", directives.as_deref().unwrap_or(default)))
}

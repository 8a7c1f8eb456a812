//! Which events the log shows.

use tracing_subscriber::EnvFilter;

/// For a command or a program that reports a run's failure and a model's retries itself.
pub const QUIET_LOG: &str = "warn,antler_runtime::execution=error,antler_model=error";

/// What `RUST_LOG` asks for, or else `default`.
pub fn log_filter(default: &str) -> EnvFilter {
    let asked = std::env::var(EnvFilter::DEFAULT_ENV).ok().filter(|asked| !asked.is_empty());
    // What rmcp logs can hold a server's URL, key and all, so it has to be asked for by name.
    EnvFilter::new(format!("rmcp=off,{}", asked.as_deref().unwrap_or(default)))
}

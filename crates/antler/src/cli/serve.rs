//! `antler serve`: listens, serves until SIGINT or SIGTERM, and shuts down gracefully.

use std::io::{self, ErrorKind, Write};
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use antler_agent::Services;
use antler_config::{DatabaseConfig, LiveConfig};
use antler_runtime::Runtime;
use antler_server::{Access, App};
use anyhow::{Context, Result, ensure};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpSocket};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::{ProjectFile, log};
use crate::assembly::{self, Assembly};
use crate::{Builder, python};

const DEFAULT_PORT: u16 = 2024;
const BACKLOG: u32 = 4096;
const RELOAD_INTERVAL: Duration = Duration::from_secs(1);
/// How long open requests get to finish once all runs have stopped.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The address to listen on
    #[arg(long, default_value = "127.0.0.1")]
    host: String,
    /// The port to listen on; 0 takes any free one [default: 2024, or a free one if that is taken]
    #[arg(long)]
    port: Option<u16>,
    #[command(flatten)]
    project: ProjectFile,
    /// Listen beyond loopback without `auth`, although anyone who can connect gets the agent and its shell
    #[arg(long)]
    allow_unauthenticated: bool,
    /// Import the project's Python code again whenever one of its files changes
    #[arg(long)]
    reload: bool,
    /// How to write the log. JSON has a line for each request and run too
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: log::Format,
}

pub(crate) fn run(builder: &Builder, options: Options) -> Result<()> {
    let (project, config) = builder.load(options.project.path())?;
    let _exporter = log::start_for_server(options.log_format, &project.env);
    assembly::log_config_warnings(&project, &config);
    assembly::check(builder, &project)?;
    let has_authentication = config.auth.is_some() || project.python.auth.is_some();
    let address = options.address(has_authentication)?;
    raise_open_file_limit();
    let executor = tokio::runtime::Runtime::new()?;
    let served = executor.block_on(async {
        super::handle_sigxfsz()?;
        let access = Access::new(&project)?;
        let allow_other_port = options.port.is_none();
        let listener = listen(address, allow_other_port)?;
        let python = assembly::python_project(builder, &project)?;
        let watched = if options.reload {
            Some(python::WatchedFiles::of(&python).await)
        } else {
            None
        };
        let host = python::load(python).await?;
        let _watching = watched.map(|files| {
            let project_file = options.project.path().map(Into::into);
            AbortOnDropHandle::new(tokio::spawn(python::reload_on_edits(
                builder.clone(),
                project_file,
                host.clone(),
                files,
            )))
        });
        let assembly = assembly::start_with(builder, &project, config, host, Runtime::start).await?;
        serve(listener, assembly, access).await
    });
    executor.shutdown_timeout(DRAIN_TIMEOUT);
    served
}

impl Options {
    fn address(&self, has_authentication: bool) -> Result<SocketAddr> {
        let addresses = (self.host.as_str(), self.port.unwrap_or(DEFAULT_PORT)).to_socket_addrs();
        // If the host has both kinds of address, IPv4 is preferred.
        let address = addresses
            .ok()
            .and_then(|addresses| addresses.min_by_key(SocketAddr::is_ipv6));
        let address = address.with_context(|| format!("--host: `{}` is not an address of this machine", self.host))?;
        ensure!(
            address.ip().is_loopback() || has_authentication || self.allow_unauthenticated,
            "on {} anyone who can connect would get the agent and its shell; add `auth` to config.yaml, or pass \
             --allow-unauthenticated if you intend that",
            self.host
        );
        Ok(address)
    }
}

async fn serve(listener: TcpListener, assembly: Assembly, access: Access) -> Result<()> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    assembly
        .services
        .sandbox()
        .protect_api_port(listener.local_addr()?.port());
    log_startup_summary(&assembly);
    warn_if_no_admin(&assembly).await?;
    for warning in assembly.services.check_python(&assembly.config.current()).await {
        tracing::warn!("{warning}");
    }
    if let Err(error) = writeln!(io::stdout(), "Antler is listening on http://{}", listener.local_addr()?) {
        tracing::warn!("the address cannot be written to standard output: {error}");
    }

    let Assembly {
        runtime,
        services,
        config,
        ..
    } = assembly.clone();
    let _reloading = AbortOnDropHandle::new(tokio::spawn(reload_config_periodically(config, services.clone())));
    let app = App::new(runtime, services, assembly.accounts.clone());
    let stopping = CancellationToken::new();
    let http = tokio::spawn(antler_server::serve(
        listener,
        app,
        access,
        stopping.clone().cancelled_owned(),
    ));
    let outcome = tokio::select! {
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
        Err(error) = python::start_first_worker(assembly.runtime.host()) => Err(error),
        () = assembly.runtime.failed() => Err(anyhow::anyhow!("a critical task panicked; the log above has the cause")),
    };
    tracing::info!("shutting down");
    stopping.cancel();
    let drain_requests = async {
        match tokio::time::timeout(DRAIN_TIMEOUT, AbortOnDropHandle::new(http)).await {
            Ok(Ok(())) => {}
            Ok(Err(error)) => tracing::error!(%error, "the HTTP server failed"),
            Err(_) => tracing::info!("closing the connections that are still open"),
        }
    };
    assembly.shut_down_with(drain_requests).await;
    outcome
}

fn log_startup_summary(assembly: &Assembly) {
    let config = assembly.config.current();
    match &config.paths.config_file {
        Some(file) => tracing::info!("configuration: {}", file.display()),
        None => tracing::info!("configuration: no config.yaml, so the defaults apply"),
    }
    tracing::info!(
        "models: {}",
        config
            .models
            .iter()
            .map(|model| model.name.as_str())
            .collect::<Vec<_>>()
            .join(", ")
    );
    tracing::info!("data: {}", config.paths.home.display());
    if matches!(config.database, DatabaseConfig::Postgres { .. }) {
        tracing::info!("database: PostgreSQL; all of its nodes must share the data folder");
    }
    let confinement = assembly.services.sandbox().confinement();
    tracing::info!("shell: {confinement}");
    if let Some(warning) = confinement.allowed_hosts_warning(&config.sandbox) {
        tracing::warn!("{warning}");
    }
    let has_authentication = config.auth.is_some() || assembly.runtime.host().project().auth.is_some();
    tracing::info!("authentication: {}", if has_authentication { "on" } else { "off" });
    if config.sandbox.allow_network && !has_authentication {
        tracing::warn!(
            "with sandbox.allow_network and no `auth`, the agent's shell commands can call this server as an admin"
        );
    }
}

async fn warn_if_no_admin(assembly: &Assembly) -> Result<()> {
    let config = assembly.config.current();
    if config.auth.as_ref().is_some_and(|auth| auth.accounts.is_some()) && !assembly.accounts.has_admin().await? {
        tracing::warn!(
            "no account is an admin yet; run `antler users add EMAIL --admin` before you put a reverse proxy in front of this server, or a remote client may appear local and create the first admin"
        );
    }
    Ok(())
}

async fn reload_config_periodically(config: Arc<LiveConfig>, services: Services) {
    loop {
        let config = config.clone();
        let services = services.clone();
        let reload = move || {
            config.reload();
            services.mcp().sync_with_config();
        };
        if let Err(error) = tokio::task::spawn_blocking(reload).await {
            tracing::error!(%error, "the configuration could not be read again");
        }
        tokio::time::sleep(RELOAD_INTERVAL).await;
    }
}

/// Binds `address`. With `allow_other_port`, falls back to a free port if that one is in use.
fn listen(address: SocketAddr, allow_other_port: bool) -> Result<TcpListener> {
    match bind(address) {
        Err(error) if error.kind() == ErrorKind::AddrInUse && allow_other_port => {
            tracing::warn!("port {} is taken, so a free one is used", address.port());
            bind(SocketAddr::new(address.ip(), 0))
        }
        bound => bound,
    }
    .with_context(|| format!("cannot listen on {address}"))
}

fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() {
        TcpSocket::new_v4()
    } else {
        TcpSocket::new_v6()
    }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Raises the soft limit on open files to the hard limit. The usual 1024 would limit how many runs can stream at once,
/// because each needs a socket to its client and another to its model provider.
fn raise_open_file_limit() {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    if let Err(error) = setrlimit(
        Resource::Nofile,
        Rlimit {
            current: maximum,
            maximum,
        },
    ) {
        tracing::warn!(%error, "could not raise the open file limit, which limits how many runs can stream at once");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_busy_port_falls_back_to_a_free_port_only_if_allowed() {
        let taken = bind(SocketAddr::from(([127, 0, 0, 1], 0))).unwrap();
        let address = taken.local_addr().unwrap();

        assert_ne!(listen(address, true).unwrap().local_addr().unwrap(), address);
        assert!(
            listen(address, false)
                .unwrap_err()
                .to_string()
                .contains(&address.to_string())
        );
    }
}

//! One MCP server, and the task that keeps a session with it open for as long as the server is referenced.

use std::sync::Arc;
use std::time::Duration;

use antler_config::{Environment, McpServer, McpTransport};
use rmcp::model::{CallToolRequestParams, CallToolResult};
use rmcp::{Peer, RoleClient, ServiceError};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use super::error::Failure;
use super::session::{Connector, Session, list_tools, ping};
use super::tool::ToolListing;

/// How long after a server's start a run will wait for its tools.
const STARTUP_TIMEOUT: Duration = Duration::from_secs(10);
const INITIAL_BACKOFF: Duration = Duration::from_millis(250);
const MAX_BACKOFF: Duration = Duration::from_secs(300);
/// The backoff is cut to this when a run needs the server.
const BACKOFF_WHEN_NEEDED: Duration = Duration::from_secs(5);
/// A session that lasts this long resets the backoff.
const STABLE_SESSION_AGE: Duration = Duration::from_secs(30);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct Server {
    config: McpServer,
    shared: Arc<Shared>,
    started: Instant,
    _stop: DropGuard,
}

/// What a [`Server`] shares with its [`Supervisor`].
struct Shared {
    name: String,
    state: watch::Sender<State>,
    /// Notified when a caller needs the server, which cuts the backoff to [`BACKOFF_WHEN_NEEDED`].
    needed: Notify,
    /// Notified when a call fails in a way that may mean that the session is dead.
    ping_requested: Notify,
}

struct State {
    connection: Connection,
    /// The tool list is kept while reconnecting, so that runs do not notice a restart of the server.
    tools: Vec<Arc<ToolListing>>,
    /// The server's instructions for the model. They are kept while reconnecting, like the tools.
    instructions: Option<String>,
}

#[derive(Clone)]
pub(super) enum Connection {
    Starting,
    Up(Peer<RoleClient>),
    Reconnecting,
    Down(String),
}

impl Server {
    pub(super) fn start(
        name: &str,
        config: &McpServer,
        env: &Environment,
        tasks: &TaskTracker,
        stop: CancellationToken,
    ) -> Arc<Self> {
        let state = watch::Sender::new(State {
            connection: Connection::Starting,
            tools: Vec::new(),
            instructions: None,
        });
        let shared = Arc::new(Shared {
            name: name.to_owned(),
            state,
            needed: Notify::new(),
            ping_requested: Notify::new(),
        });
        let connector = Connector::new(config.clone(), env.clone());
        tasks.spawn(
            Supervisor {
                shared: shared.clone(),
                connector,
                stop: stop.clone(),
            }
            .run(),
        );
        Arc::new(Self {
            config: config.clone(),
            shared,
            started: Instant::now(),
            _stop: stop.drop_guard(),
        })
    }

    pub(super) fn config(&self) -> &McpServer {
        &self.config
    }

    pub(super) fn connection(&self) -> Connection {
        self.shared.state.borrow().connection.clone()
    }

    pub(super) fn instructions(&self) -> Option<String> {
        self.shared.state.borrow().instructions.clone()
    }

    pub(super) fn tools(&self) -> Vec<Arc<ToolListing>> {
        self.shared.state.borrow().tools.clone()
    }

    /// Waits for the first attempt to connect, which `session_init_timeout` bounds.
    pub(super) async fn wait_for_first_attempt(&self) {
        self.shorten_backoff();
        let mut state = self.shared.state.subscribe();
        let attempted = state.wait_for(|state| !matches!(state.connection, Connection::Starting));
        attempted.await.ok();
    }

    /// Waits for the first attempt to connect, but no later than [`STARTUP_TIMEOUT`] after the server's start.
    pub(super) async fn wait_for_first_attempt_or_timeout(&self) {
        if timeout_at(self.started + STARTUP_TIMEOUT, self.wait_for_first_attempt())
            .await
            .is_err()
        {
            tracing::debug!(
                "a run skips the MCP server `{}`, which is still starting",
                self.shared.name
            );
        }
    }

    pub(super) fn shorten_backoff(&self) {
        if matches!(self.shared.state.borrow().connection, Connection::Down(_)) {
            self.shared.needed.notify_one();
        }
    }

    /// Calls a tool, and never retries. Dropping the future cancels the call on the server.
    pub(super) async fn call(&self, request: CallToolRequestParams) -> Result<CallToolResult, String> {
        let name = &self.shared.name;
        let limit = self.config.tool_call_timeout;
        let peer = self
            .peer()
            .await
            .map_err(|reason| format!("the MCP server `{name}` is not available: {reason}"))?;
        let outcome = timeout(limit, peer.call_tool(request)).await;
        // An error reply proves that a stdio server is alive, so it is not pinged. A ping would be risky: a busy server
        // might not answer it in time, and would then be restarted. An HTTP server is pinged, because its error reply
        // may mean that it no longer knows the session.
        let is_alive = match outcome {
            Ok(Err(ServiceError::McpError(_))) => matches!(self.config.transport, Ok(McpTransport::Stdio(_))),
            Ok(Ok(_)) => true,
            _ => false,
        };
        if !is_alive {
            self.shared.ping_requested.notify_one();
        }
        let failure = match outcome {
            Ok(Ok(result)) => return Ok(result),
            Ok(Err(ServiceError::McpError(refusal))) => Failure(refusal.message.into()),
            Ok(Err(error)) => Failure(format!("the outcome is unknown: {}", Failure::of(&error))),
            Err(_) => Failure(format!("no answer came within {limit:?}, so the outcome is unknown")),
        };
        Err(format!(
            "the call to the MCP server `{name}` failed; {}",
            failure.without_secrets(&self.config)
        ))
    }

    async fn peer(&self) -> Result<Peer<RoleClient>, String> {
        self.shared.needed.notify_one();
        let mut state = self.shared.state.subscribe();
        let up_or_down = state.wait_for(|state| match &state.connection {
            Connection::Up(peer) => !peer.is_transport_closed(),
            Connection::Starting | Connection::Reconnecting => false,
            Connection::Down(_) => true,
        });
        let connection = timeout(self.config.session_init_timeout, up_or_down)
            .await
            .ok()
            .and_then(Result::ok);
        match connection.map(|state| state.connection.clone()) {
            Some(Connection::Up(peer)) => Ok(peer),
            Some(Connection::Down(reason)) => Err(reason),
            _ => Err("it has not reconnected yet".to_owned()),
        }
    }
}

/// The task that opens a server's session, and opens a new one whenever the session is lost.
struct Supervisor {
    shared: Arc<Shared>,
    connector: Connector,
    stop: CancellationToken,
}

impl Supervisor {
    async fn run(mut self) {
        let mut backoff = INITIAL_BACKOFF;
        while let Some(opened) = self.stop.run_until_cancelled(self.connector.open()).await {
            match opened {
                Ok((session, tools)) => {
                    let connected_at = Instant::now();
                    let Some(failure) = self.run_session(session, tools).await else {
                        break;
                    };
                    if connected_at.elapsed() > STABLE_SESSION_AGE {
                        backoff = INITIAL_BACKOFF;
                    }
                    self.shared
                        .state
                        .send_modify(|state| state.connection = Connection::Reconnecting);
                    let reason = self.describe_failure(failure).await;
                    tracing::warn!("reconnecting to the MCP server `{}`: {reason}", self.shared.name);
                }
                Err(failure) => self.mark_down(failure).await,
            }
            self.stop.run_until_cancelled(self.back_off(backoff)).await;
            backoff = MAX_BACKOFF.min(backoff * 2);
        }
        self.connector.stop_child().await;
    }

    /// Runs a session until it ends. Returns why it was lost, or `None` if it was closed on purpose, because the
    /// [`Server`] was dropped or Antler is shutting down.
    async fn run_session(&self, session: Session, tools: Vec<Arc<ToolListing>>) -> Option<Failure> {
        tracing::info!("the MCP server `{}` offers {} tools", self.shared.name, tools.len());
        let peer = session.peer().clone();
        let close = session.cancellation_token();
        let instructions = peer.peer_info().and_then(|info| info.instructions.clone());
        self.shared.state.send_replace(State {
            connection: Connection::Up(peer.clone()),
            tools,
            instructions,
        });
        let mut ended = std::pin::pin!(session.waiting());
        let failure = tokio::select! {
            _ = &mut ended => return Some(Failure("the connection closed".into())),
            failure = self.stop.run_until_cancelled(self.monitor(&peer)) => failure,
        };
        close.cancel();
        if timeout(CLOSE_TIMEOUT, ended).await.is_err() {
            tracing::debug!("the MCP server `{}` is slow to close its session", self.shared.name);
        }
        failure
    }

    /// Refreshes the server's tools when they change, and pings it on request. Returns when the server stops answering.
    async fn monitor(&self, peer: &Peer<RoleClient>) -> Failure {
        loop {
            let outcome = tokio::select! {
                () = self.shared.ping_requested.notified() => ping(peer).await,
                () = self.connector.tools_changed.notified() => self.refresh_tools(peer).await,
            };
            if let Err(failure) = outcome {
                return failure;
            }
        }
    }

    async fn refresh_tools(&self, peer: &Peer<RoleClient>) -> Result<(), Failure> {
        let config = &self.connector.config;
        let listed = timeout(config.session_init_timeout, list_tools(peer, &config.tool_filter)).await;
        let tools = listed.map_err(|_| Failure("it did not list its tools in time".into()))??;
        self.shared.state.send_modify(|state| state.tools = tools);
        Ok(())
    }

    async fn mark_down(&mut self, failure: Failure) {
        let reason = self.describe_failure(failure).await;
        let before = self.shared.state.send_replace(State {
            connection: Connection::Down(reason.clone()),
            tools: Vec::new(),
            instructions: None,
        });
        if !matches!(before.connection, Connection::Down(_)) {
            tracing::warn!(
                "the MCP server `{}` is unavailable to runs until it reconnects: {reason}",
                self.shared.name
            );
        }
    }

    async fn describe_failure(&mut self, Failure(reason): Failure) -> String {
        let child_report = self.connector.stop_child().await;
        Failure(reason + &child_report).without_secrets(&self.connector.config)
    }

    async fn back_off(&self, backoff: Duration) {
        let shortened = async { tokio::join!(sleep(BACKOFF_WHEN_NEEDED), self.shared.needed.notified()) };
        tokio::select! {
            () = sleep(backoff) => {}
            _ = shortened => {}
        }
    }
}

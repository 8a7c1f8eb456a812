//! A server, and the task that keeps a session with it for as long as anyone holds it.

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
use super::tool::Listing;

/// How long after a server's start runs wait for its tools.
const PATIENCE: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// A pause is cut to this when someone wants the server.
const HASTENED_PAUSE: Duration = Duration::from_secs(5);
/// A session that lasts this long makes up for earlier failures.
const STEADY: Duration = Duration::from_secs(30);
const FAREWELL: Duration = Duration::from_secs(1);

pub(super) struct Server {
    config: McpServer,
    shared: Arc<Shared>,
    started: Instant,
    _stop: DropGuard,
}

struct Shared {
    name: String,
    state: watch::Sender<State>,
    wanted: Notify,
    /// A call went wrong in a way that may mean that the session is dead.
    doubted: Notify,
}

struct State {
    link: Link,
    /// Kept while reconnecting, so that a restart goes unnoticed.
    tools: Vec<Arc<Listing>>,
}

#[derive(Clone)]
pub(super) enum Link {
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
        let state = watch::Sender::new(State { link: Link::Starting, tools: Vec::new() });
        let shared = Arc::new(Shared { name: name.to_owned(), state, wanted: Notify::new(), doubted: Notify::new() });
        let connector = Connector::new(config.clone(), env.clone());
        tasks.spawn(Keeper { shared: shared.clone(), connector, stop: stop.clone() }.run());
        Arc::new(Self { config: config.clone(), shared, started: Instant::now(), _stop: stop.drop_guard() })
    }

    pub(super) fn config(&self) -> &McpServer {
        &self.config
    }

    pub(super) fn link(&self) -> Link {
        self.shared.state.borrow().link.clone()
    }

    pub(super) fn tools(&self) -> Vec<Arc<Listing>> {
        self.shared.state.borrow().tools.clone()
    }

    /// Waits for the first attempt to connect, unless that has been going on for too long.
    pub(super) async fn settle(&self) {
        self.hasten_retry();
        let mut state = self.shared.state.subscribe();
        let settled = state.wait_for(|state| !matches!(state.link, Link::Starting));
        if timeout_at(self.started + PATIENCE, settled).await.is_err() {
            tracing::debug!("a run goes without the MCP server `{}`, which is still starting", self.shared.name);
        }
    }

    pub(super) fn hasten_retry(&self) {
        if matches!(self.shared.state.borrow().link, Link::Down(_)) {
            self.shared.wanted.notify_one();
        }
    }

    /// Never sends a call twice. Dropping the future tells the server to stop.
    pub(super) async fn call(&self, request: CallToolRequestParams) -> Result<CallToolResult, String> {
        let (name, limit) = (&self.shared.name, self.config.tool_call_timeout);
        let peer = self.peer().await.map_err(|reason| format!("the MCP server `{name}` is not available: {reason}"))?;
        let outcome = timeout(limit, peer.call_tool(request)).await;
        // A program that refuses a call is alive. A ping could go unanswered while it works, and end its other calls.
        let is_alive = match outcome {
            Ok(Err(ServiceError::McpError(_))) => matches!(self.config.transport, Ok(McpTransport::Stdio(_))),
            _ => matches!(outcome, Ok(Ok(_))),
        };
        if !is_alive {
            self.shared.doubted.notify_one();
        }
        let failure = match outcome {
            Ok(Ok(result)) => return Ok(result),
            Ok(Err(ServiceError::McpError(refusal))) => Failure(refusal.message.into()),
            Ok(Err(error)) => Failure(format!("the outcome is unknown: {}", Failure::of(&error))),
            Err(_) => Failure(format!("no answer came within {limit:?}, so the outcome is unknown")),
        };
        Err(format!("the call to the MCP server `{name}` failed; {}", failure.without_secrets(&self.config)))
    }

    async fn peer(&self) -> Result<Peer<RoleClient>, String> {
        self.shared.wanted.notify_one();
        let mut state = self.shared.state.subscribe();
        let decided = state.wait_for(|state| match &state.link {
            Link::Up(peer) => !peer.is_transport_closed(),
            Link::Starting | Link::Reconnecting => false,
            Link::Down(_) => true,
        });
        let link = timeout(self.config.session_init_timeout, decided).await.ok().and_then(Result::ok);
        match link.map(|state| state.link.clone()) {
            Some(Link::Up(peer)) => Ok(peer),
            Some(Link::Down(reason)) => Err(reason),
            _ => Err("it has not come back yet".to_owned()),
        }
    }
}

struct Keeper {
    shared: Arc<Shared>,
    connector: Connector,
    stop: CancellationToken,
}

impl Keeper {
    async fn run(mut self) {
        let mut pause = FIRST_PAUSE;
        while let Some(opened) = self.stop.run_until_cancelled(self.connector.open()).await {
            match opened {
                Ok((session, tools)) => {
                    let since = Instant::now();
                    let Some(failure) = self.keep(session, tools).await else { break };
                    pause = if since.elapsed() > STEADY { FIRST_PAUSE } else { pause };
                    self.shared.state.send_modify(|state| state.link = Link::Reconnecting);
                    let reason = self.explain(failure).await;
                    tracing::warn!("reconnecting to the MCP server `{}`: {reason}", self.shared.name);
                }
                Err(failure) => self.give_up_for_now(failure).await,
            }
            self.stop.run_until_cancelled(self.rest(pause)).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
        self.connector.end_program().await;
    }

    /// Why the session was lost, or `None` if it was closed because the server is no longer wanted.
    async fn keep(&self, session: Session, tools: Vec<Arc<Listing>>) -> Option<Failure> {
        tracing::info!("the MCP server `{}` offers {} tools", self.shared.name, tools.len());
        let (peer, close) = (session.peer().clone(), session.cancellation_token());
        self.shared.state.send_replace(State { link: Link::Up(peer.clone()), tools });
        let mut ended = std::pin::pin!(session.waiting());
        let failure = tokio::select! {
            _ = &mut ended => return Some(Failure("the connection closed".into())),
            failure = self.stop.run_until_cancelled(self.attend(&peer)) => failure,
        };
        close.cancel();
        if timeout(FAREWELL, ended).await.is_err() {
            tracing::debug!("the MCP server `{}` is slow to close its session", self.shared.name);
        }
        failure
    }

    /// Follows the server's tools until it proves dead.
    async fn attend(&self, peer: &Peer<RoleClient>) -> Failure {
        loop {
            let outcome = tokio::select! {
                () = self.shared.doubted.notified() => ping(peer).await,
                () = self.connector.tools_changed.notified() => self.list_again(peer).await,
            };
            if let Err(failure) = outcome {
                return failure;
            }
        }
    }

    async fn list_again(&self, peer: &Peer<RoleClient>) -> Result<(), Failure> {
        let config = &self.connector.config;
        let listed = timeout(config.session_init_timeout, list_tools(peer, &config.tool_filter)).await;
        let tools = listed.map_err(|_| Failure("it did not list its tools in time".into()))??;
        self.shared.state.send_modify(|state| state.tools = tools);
        Ok(())
    }

    async fn give_up_for_now(&mut self, failure: Failure) {
        let reason = self.explain(failure).await;
        let before = self.shared.state.send_replace(State { link: Link::Down(reason.clone()), tools: Vec::new() });
        if !matches!(before.link, Link::Down(_)) {
            tracing::warn!("runs go without the MCP server `{}` until it answers: {reason}", self.shared.name);
        }
    }

    async fn explain(&mut self, Failure(reason): Failure) -> String {
        Failure(reason + &self.connector.end_program().await).without_secrets(&self.connector.config)
    }

    async fn rest(&self, pause: Duration) {
        let hastened = async { tokio::join!(sleep(HASTENED_PAUSE), self.shared.wanted.notified()) };
        tokio::select! {
            () = sleep(pause) => {}
            _ = hastened => {}
        }
    }
}

//! One session with a server, over whichever transport it has.

use std::sync::Arc;
use std::time::Duration;

use antler_config::{Environment, McpEndpoint, McpServer, McpTransport, ToolFilter};
use rmcp::model::{
    ClientCapabilities, ClientConfig, ClientRequest, ErrorCode, Implementation, PingRequest, ProtocolVersion,
    SubscriptionFilter,
};
use rmcp::service::{
    ClientCacheConfig, ClientInitializeError, ClientLifecycleMode, ClientServiceExt, NotificationContext,
    RunningService,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{ClientHandler, Peer, RoleClient, ServiceError};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::child::Child;
use super::error::Failure;
use super::legacy_sse::LegacySse;
use super::remote::Remote;
use super::tool::ToolListing;

const PING_TIMEOUT: Duration = Duration::from_secs(10);
/// All runs share the session, so rmcp's default of 16 would make them queue behind slow calls.
const MAX_CONCURRENT_REQUESTS: usize = 256;
const RESUBSCRIBE_DELAY: Duration = Duration::from_secs(5);

pub(super) type Session = RunningService<RoleClient, SessionHandler>;

/// Opens a server's sessions, one after another.
pub(super) struct Connector {
    pub(super) config: McpServer,
    pub(super) tools_changed: Arc<Notify>,
    env: Environment,
    /// The HTTP client, with its OAuth tokens, which is kept from one session to the next.
    remote: Option<Remote>,
    child: Option<Child>,
    /// Runs [`watch_tool_changes`] while the session uses a protocol version that needs it.
    tool_watcher: Option<AbortOnDropHandle<()>>,
}

impl Connector {
    pub(super) fn new(config: McpServer, env: Environment) -> Self {
        Self {
            config,
            env,
            tools_changed: Arc::default(),
            remote: None,
            child: None,
            tool_watcher: None,
        }
    }

    /// Opens a session. Whether or not that succeeds, [`stop_child`](Self::stop_child) must be called afterwards.
    pub(super) async fn open(&mut self) -> Result<(Session, Vec<Arc<ToolListing>>), Failure> {
        let limit = self.config.session_init_timeout;
        let opening = async {
            let session = self.handshake().await?;
            let tools = list_tools(session.peer(), &self.config.tool_filter).await?;
            Ok((session, tools))
        };
        timeout(limit, opening)
            .await
            .map_err(|_| Failure(format!("it was not ready after {limit:?}")))?
    }

    /// Stops the server's child process, if it has one, and returns its exit status and last stderr lines as text.
    pub(super) async fn stop_child(&mut self) -> String {
        self.tool_watcher = None;
        match self.child.take() {
            Some(child) => child.stop().await,
            None => String::new(),
        }
    }

    /// Tries the `initialize` handshake first, and then `server/discover`, which replaces it in protocol version
    /// 2026-07-28. `initialize` comes first so that a server that supports both opens a stateful session. Also, some
    /// older servers never answer an unknown method, so trying `server/discover` first would be slow.
    async fn handshake(&mut self) -> Result<Session, Failure> {
        let rejection = match self.connect(ClientLifecycleMode::Initialize).await? {
            Err(error @ ClientInitializeError::JsonRpcError(_)) => Failure::of(&error),
            result => return result.map_err(|error| Failure::of(&error)),
        };
        // Version 2026-07-28 has no `initialize`. The failed attempt closed the transport, so start a new one.
        self.stop_child().await;
        let discover = ClientLifecycleMode::Discover {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
        };
        let session = self.connect(discover).await?.map_err(|error| {
            Failure(format!(
                "{rejection}; and with protocol version 2026-07-28: {}",
                Failure::of(&error)
            ))
        })?;
        // The tools are listed only when they may have changed, so a cached list would be stale.
        session.set_response_cache_config(ClientCacheConfig::disabled()).await;
        let watcher = watch_tool_changes(session.peer().clone(), self.tools_changed.clone());
        self.tool_watcher = Some(AbortOnDropHandle::new(tokio::spawn(watcher)));
        Ok(session)
    }

    /// The outer error is a failure to open the transport, and the inner one a failure of the handshake over it.
    async fn connect(
        &mut self,
        lifecycle: ClientLifecycleMode,
    ) -> Result<Result<Session, ClientInitializeError>, Failure> {
        let handler = SessionHandler {
            tools_changed: self.tools_changed.clone(),
        };
        Ok(
            match self.config.transport.clone().map_err(|error| Failure::of(&error))? {
                McpTransport::Stdio(command) => {
                    let (child, pipes) = Child::spawn(&command, &self.env)?;
                    self.child = Some(child);
                    handler.serve_with_lifecycle(pipes, lifecycle).await
                }
                McpTransport::Http(endpoint) => {
                    let config = StreamableHttpClientTransportConfig::with_uri(endpoint.url.as_str())
                        .max_concurrent_requests(MAX_CONCURRENT_REQUESTS);
                    let transport = StreamableHttpClientTransport::with_client(self.remote(&endpoint).await?, config);
                    match handler.serve_with_lifecycle(transport, lifecycle.clone()).await {
                        // A server that supports only the older HTTP+SSE transport refuses the POST, so that transport
                        // is tried next. The URL does not show which transport a server uses.
                        Err(error) if refuses_post(&error) => {
                            let Ok(transport) = LegacySse::open(self.remote(&endpoint).await?, &endpoint.url).await
                            else {
                                return Ok(Err(error));
                            };
                            let handler = SessionHandler {
                                tools_changed: self.tools_changed.clone(),
                            };
                            handler.serve_with_lifecycle(transport, lifecycle).await
                        }
                        outcome => outcome,
                    }
                }
                McpTransport::Sse(endpoint) => {
                    let transport = LegacySse::open(self.remote(&endpoint).await?, &endpoint.url).await?;
                    handler.serve_with_lifecycle(transport, lifecycle).await
                }
            },
        )
    }

    async fn remote(&mut self, endpoint: &McpEndpoint) -> Result<Remote, Failure> {
        match &self.remote {
            Some(remote) => Ok(remote.clone()),
            None => Ok(self.remote.insert(Remote::new(endpoint).await?).clone()),
        }
    }
}

/// Whether the server rejected the POST. rmcp exposes the HTTP status only in the error's message.
fn refuses_post(error: &ClientInitializeError) -> bool {
    let message = Failure::of(error).0;
    matches!(error, ClientInitializeError::TransportError { .. })
        && ["400 Bad Request", "404 Not Found", "405 Method Not Allowed"]
            .iter()
            .any(|status| message.contains(status))
}

/// The permitted tools, sorted by name so that requests stay the same for providers' prompt caches.
pub(super) async fn list_tools(peer: &Peer<RoleClient>, filter: &ToolFilter) -> Result<Vec<Arc<ToolListing>>, Failure> {
    let mut tools = match peer.list_all_tools().await {
        Err(error) if is_unknown_method(&error) => Vec::new(),
        listed => listed.map_err(|error| Failure::of(&error))?,
    };
    let names: Vec<_> = tools.iter().map(|tool| &*tool.name).collect();
    for pattern in filter.unmatched(&names) {
        tracing::warn!(
            "`{pattern}` in an MCP server's tool filter matches none of its tools: {}",
            names.join(", ")
        );
    }
    let is_permitted = filter.matcher();
    tools.retain(|tool| is_permitted(&tool.name));
    tools.sort_by(|a, b| a.name.cmp(&b.name));
    tools.dedup_by(|a, b| a.name == b.name);
    Ok(tools.iter().map(|tool| Arc::new(ToolListing::new(tool))).collect())
}

/// From version 2026-07-28, a server reports changes to its tools only to a client that has subscribed to them.
async fn watch_tool_changes(peer: Peer<RoleClient>, tools_changed: Arc<Notify>) {
    let capability = peer.peer_info().and_then(|info| info.capabilities.tools.clone());
    if capability.is_none_or(|tools| tools.list_changed != Some(true)) {
        return;
    }
    loop {
        match peer
            .listen(SubscriptionFilter::builder().tools_list_changed().build())
            .await
        {
            Ok(mut subscription) => {
                // The tools may have changed while there was no subscription.
                tools_changed.notify_one();
                while let Ok(Some(_)) = subscription.next().await {
                    tools_changed.notify_one();
                }
            }
            Err(error) if is_unknown_method(&error) => return,
            // The error is not logged, because it may contain the server's URL with a key.
            Err(_) => tracing::debug!("could not subscribe to changes of an MCP server's tools"),
        }
        sleep(RESUBSCRIBE_DELAY).await;
    }
}

pub(super) async fn ping(peer: &Peer<RoleClient>) -> Result<(), Failure> {
    match timeout(
        PING_TIMEOUT,
        peer.send_request(ClientRequest::PingRequest(PingRequest::default())),
    )
    .await
    {
        Ok(Err(error)) if !is_unknown_method(&error) => Err(Failure::of(&error)),
        Ok(_) => Ok(()),
        Err(_) => Err(Failure("it has stopped answering".into())),
    }
}

fn is_unknown_method(error: &ServiceError) -> bool {
    matches!(error, ServiceError::McpError(error) if error.code == ErrorCode::METHOD_NOT_FOUND)
}

/// The client side of a session. It declares no capabilities: no sampling, roots or elicitation.
pub(super) struct SessionHandler {
    tools_changed: Arc<Notify>,
}

impl ClientHandler for SessionHandler {
    fn get_info(&self) -> ClientConfig {
        ClientConfig::new(
            ClientCapabilities::default(),
            Implementation::new("antler", env!("CARGO_PKG_VERSION")),
        )
        .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.tools_changed.notify_one();
    }
}

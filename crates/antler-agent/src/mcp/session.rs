//! One session with a server, over whichever transport it has.

use std::sync::Arc;
use std::time::Duration;

use antler_config::{Environment, McpEndpoint, McpServer, McpTransport, ToolFilter};
use rmcp::model::{
    ClientCapabilities, ClientConfig, ClientRequest, ErrorCode, Implementation, PingRequest, ProtocolVersion,
};
use rmcp::service::{NotificationContext, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{ClientHandler, Peer, RoleClient, ServiceError, ServiceExt};
use tokio::sync::Notify;
use tokio::time::timeout;

use super::child::Child;
use super::error::Failure;
use super::legacy_sse::LegacySse;
use super::remote::Remote;
use super::tool::ToolListing;

const PING_TIMEOUT: Duration = Duration::from_secs(10);
/// All runs share the session, so rmcp's 16 would have them queue behind slow calls.
const MAX_CONCURRENT_REQUESTS: usize = 256;

pub(super) type Session = RunningService<RoleClient, Listener>;

/// Opens a server's sessions, one after another.
pub(super) struct Connector {
    pub(super) config: McpServer,
    pub(super) tools_changed: Arc<Notify>,
    env: Environment,
    /// Outlasts a session, and so do its tokens.
    remote: Option<Remote>,
    child: Option<Child>,
}

impl Connector {
    pub(super) fn new(config: McpServer, env: Environment) -> Self {
        Self { config, env, tools_changed: Arc::default(), remote: None, child: None }
    }

    /// Whatever comes of it, [`end_program`](Self::end_program) must follow.
    pub(super) async fn open(&mut self) -> Result<(Session, Vec<Arc<ToolListing>>), Failure> {
        let limit = self.config.session_init_timeout;
        let opening = async {
            let session = self.shake_hands().await?;
            let tools = list_tools(session.peer(), &self.config.tool_filter).await?;
            Ok((session, tools))
        };
        timeout(limit, opening).await.map_err(|_| Failure(format!("it was not ready after {limit:?}")))?
    }

    /// What the server's program, if it has one, adds to the reason why the session is over.
    pub(super) async fn end_program(&mut self) -> String {
        match self.child.take() {
            Some(child) => child.end().await,
            None => String::new(),
        }
    }

    async fn shake_hands(&mut self) -> Result<Session, Failure> {
        let listener = Listener { tools_changed: self.tools_changed.clone() };
        let served = match self.config.transport.clone().map_err(|mistake| Failure::of(&mistake))? {
            McpTransport::Stdio(command) => {
                let (child, pipes) = Child::spawn(&command, &self.env)?;
                self.child = Some(child);
                listener.serve(pipes).await
            }
            McpTransport::Http(endpoint) => {
                let config = StreamableHttpClientTransportConfig::with_uri(endpoint.url.as_str())
                    .max_concurrent_requests(MAX_CONCURRENT_REQUESTS);
                listener.serve(StreamableHttpClientTransport::with_client(self.remote(&endpoint).await?, config)).await
            }
            McpTransport::Sse(endpoint) => {
                listener.serve(LegacySse::open(self.remote(&endpoint).await?, &endpoint.url).await?).await
            }
        };
        served.map_err(|error| Failure::of(&error))
    }

    async fn remote(&mut self, endpoint: &McpEndpoint) -> Result<Remote, Failure> {
        match &self.remote {
            Some(remote) => Ok(remote.clone()),
            None => Ok(self.remote.insert(Remote::new(endpoint).await?).clone()),
        }
    }
}

/// By name, so that requests stay the same for providers' prompt caches.
pub(super) async fn list_tools(peer: &Peer<RoleClient>, filter: &ToolFilter) -> Result<Vec<Arc<ToolListing>>, Failure> {
    let mut tools = match peer.list_all_tools().await {
        Err(error) if is_unknown_method(&error) => Vec::new(),
        listed => listed.map_err(|error| Failure::of(&error))?,
    };
    let names: Vec<_> = tools.iter().map(|tool| &*tool.name).collect();
    for pattern in filter.unmatched(&names) {
        tracing::warn!("`{pattern}` in an MCP server's tool filter matches none of its tools: {}", names.join(", "));
    }
    let is_permitted = filter.matcher();
    tools.retain(|tool| is_permitted(&tool.name));
    tools.sort_by(|a, b| a.name.cmp(&b.name));
    tools.dedup_by(|a, b| a.name == b.name);
    Ok(tools.iter().map(|tool| Arc::new(ToolListing::new(tool))).collect())
}

pub(super) async fn ping(peer: &Peer<RoleClient>) -> Result<(), Failure> {
    match timeout(PING_TIMEOUT, peer.send_request(ClientRequest::PingRequest(PingRequest::default()))).await {
        Ok(Err(error)) if !is_unknown_method(&error) => Err(Failure::of(&error)),
        Ok(_) => Ok(()),
        Err(_) => Err(Failure("it has stopped answering".into())),
    }
}

fn is_unknown_method(error: &ServiceError) -> bool {
    matches!(error, ServiceError::McpError(error) if error.code == ErrorCode::METHOD_NOT_FOUND)
}

/// Our side of a session. It offers the server nothing: no sampling, roots or questions to the user.
pub(super) struct Listener {
    tools_changed: Arc<Notify>,
}

impl ClientHandler for Listener {
    fn get_info(&self) -> ClientConfig {
        ClientConfig::new(ClientCapabilities::default(), Implementation::new("antler", env!("CARGO_PKG_VERSION")))
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.tools_changed.notify_one();
    }
}

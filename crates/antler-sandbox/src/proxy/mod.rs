//! The HTTP proxy through which a sandbox reaches `sandbox.allowed_hosts`.
//!
//! Each sandbox has its own proxy, which listens inside the sandbox's network and connects from the server's. It
//! resolves names itself and connects to the same address that it checked, so DNS rebinding cannot bypass the check.

mod policy;

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::Either;
use hyper::body::Incoming;
use hyper::ext::ReasonPhrase;
use hyper::header::{HOST, HeaderMap, HeaderValue};
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, StatusCode, Uri};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use url::Host;

use self::policy::Refusal;
pub(crate) use self::policy::{ApiPort, Policy};

/// The maximum number of open proxy connections for one sandbox. Further connections wait in the listener's backlog.
const MAX_CONNECTIONS: usize = 128;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);
const MAX_REMEMBERED_REFUSALS: usize = 5;
const MAX_HOST_BYTES: usize = 255;
/// Hop-by-hop headers, which apply to a single connection and which a proxy must not forward.
const HOP_HEADERS: [&str; 5] = [
    "connection",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "upgrade",
];

type Response = hyper::Response<Either<Incoming, String>>;

/// The reasons for recently refused connections. They are added to the command's result, because most programs do not
/// print the proxy's response to a refused tunnel.
#[derive(Debug, Default)]
pub(crate) struct Refusals(Mutex<Vec<String>>);

impl Refusals {
    pub(crate) fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock())
    }

    fn add(&self, refusal: String) {
        let mut refusals = self.0.lock();
        if refusals.len() < MAX_REMEMBERED_REFUSALS && !refusals.contains(&refusal) {
            refusals.push(refusal);
        }
    }
}

#[derive(Debug, thiserror::Error)]
enum ProxyError {
    #[error("this is a proxy, which takes CONNECT requests and absolute http:// URLs")]
    BadRequest,
    #[error("{0} {1}")]
    Refused(String, Refusal),
    #[error("{0} cannot be reached: {1}")]
    Unreachable(String, io::Error),
    #[error("the request failed: {0}")]
    Upstream(#[from] hyper::Error),
}

/// Serves the proxy until the future is dropped, which closes all of its connections.
pub(crate) async fn serve(
    listener: std::net::TcpListener,
    policy: Policy,
    refusals: Arc<Refusals>,
) -> io::Result<Infallible> {
    listener.set_nonblocking(true)?;
    let listener = TcpListener::from_std(listener)?;
    let policy = Arc::new(policy);
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Some(_) = connections.join_next() => {}
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok((client, _)) => {
                    let connection = Connection {
                        policy: policy.clone(),
                        refusals: refusals.clone(),
                        upstream_task: Mutex::default(),
                        tunnel: Mutex::default(),
                    };
                    connections.spawn(connection.serve(client));
                }
                Err(error) => {
                    tracing::warn!(%error, "a sandbox's proxy cannot accept a connection");
                    tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
                }
            },
        }
    }
}

/// One connection from a command.
struct Connection {
    policy: Arc<Policy>,
    refusals: Arc<Refusals>,
    /// The task that drives the connection of the latest plain HTTP request. It is in a `JoinSet` so that dropping or
    /// replacing it aborts it.
    upstream_task: Mutex<JoinSet<hyper::Result<()>>>,
    /// The two ends of the tunnel, once a `CONNECT` has been granted.
    tunnel: Mutex<Option<(OnUpgrade, TcpStream)>>,
}

impl Connection {
    /// Serves the client until it disconnects. An error need not be reported: it means that one side closed the
    /// connection, which the other side detects.
    async fn serve(self, client: TcpStream) -> io::Result<()> {
        client.set_nodelay(true)?;
        let service = service_fn(|request| async { Ok::<_, Infallible>(self.answer(request).await) });
        let http = hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(client), service);
        http.with_upgrades().await.map_err(io::Error::other)?;

        let tunnel = self.tunnel.lock().take();
        if let Some((upgrade, mut upstream)) = tunnel {
            let mut client = TokioIo::new(upgrade.await.map_err(io::Error::other)?);
            tokio::io::copy_bidirectional(&mut client, &mut upstream).await?;
        }
        Ok(())
    }

    async fn answer(&self, request: Request<Incoming>) -> Response {
        let outcome = if request.method() == Method::CONNECT {
            self.open_tunnel(request).await
        } else {
            self.forward(request).await
        };
        outcome.unwrap_or_else(|error| {
            let mut response = Response::new(Either::Right(format!("{error}\n")));
            *response.status_mut() = match error {
                ProxyError::BadRequest => StatusCode::BAD_REQUEST,
                ProxyError::Refused(..) => {
                    self.refusals.add(error.to_string());
                    StatusCode::FORBIDDEN
                }
                ProxyError::Unreachable(..) | ProxyError::Upstream(_) => StatusCode::BAD_GATEWAY,
            };
            // When a tunnel fails, pip shows only the status line, so the reason is put there too.
            if let Ok(reason) = ReasonPhrase::try_from(error.to_string()) {
                response.extensions_mut().insert(reason);
            }
            response
        })
    }

    async fn open_tunnel(&self, request: Request<Incoming>) -> Result<Response, ProxyError> {
        let port = request.uri().port_u16().ok_or(ProxyError::BadRequest)?;
        let upstream = self.connect(request.uri(), port).await?;
        *self.tunnel.lock() = Some((hyper::upgrade::on(request), upstream));
        Ok(Response::new(Either::Right(String::new())))
    }

    async fn forward(&self, mut request: Request<Incoming>) -> Result<Response, ProxyError> {
        let url = request.uri().clone();
        let (Some("http"), Some(authority)) = (url.scheme_str(), url.authority()) else {
            return Err(ProxyError::BadRequest);
        };
        let upstream = self.connect(&url, url.port_u16().unwrap_or(80)).await?;
        let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(upstream)).await?;
        let mut upstream_task = JoinSet::new();
        upstream_task.spawn(connection);
        *self.upstream_task.lock() = upstream_task;

        // Overwrite `Host` with the host that was checked. The client's header could select another site that is served
        // from the same address.
        let host = authority.as_str().rsplit('@').next().unwrap_or_default();
        let host = HeaderValue::from_str(host).map_err(|_| ProxyError::BadRequest)?;
        request.headers_mut().insert(HOST, host);
        remove_hop_headers(request.headers_mut());
        *request.uri_mut() = url.path_and_query().cloned().map(Uri::from).unwrap_or_default();
        let mut response = sender.send_request(request).await?;
        remove_hop_headers(response.headers_mut());
        Ok(response.map(Either::Left))
    }

    /// Connects to the first of the host's addresses that is allowed and answers.
    async fn connect(&self, url: &Uri, port: u16) -> Result<TcpStream, ProxyError> {
        let host = url.host().filter(|host| host.len() <= MAX_HOST_BYTES);
        let host = host
            .and_then(|host| Host::parse(host).ok())
            .ok_or(ProxyError::BadRequest)?;
        let refused = |refusal| ProxyError::Refused(format!("{host}:{port}"), refusal);
        let unreachable = |error| ProxyError::Unreachable(format!("{host}:{port}"), error);
        self.policy.check_host(&host, port).map_err(refused)?;

        let mut refusal = None;
        let mut failure = None;
        for address in tokio::net::lookup_host(format!("{host}:{port}"))
            .await
            .map_err(unreachable)?
        {
            match self.policy.check_address(address) {
                Ok(()) => match connect_to(address).await {
                    Ok(stream) => return Ok(stream),
                    Err(error) => failure = Some(unreachable(error)),
                },
                Err(reason) => refusal = Some(refused(reason)),
            }
        }
        Err(failure
            .or(refusal)
            .unwrap_or_else(|| unreachable(io::Error::other("it has no address"))))
    }
}

async fn connect_to(address: SocketAddr) -> io::Result<TcpStream> {
    let stream = tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await??;
    stream.set_nodelay(true)?;
    Ok(stream)
}

fn remove_hop_headers(headers: &mut HeaderMap) {
    for name in HOP_HEADERS {
        headers.remove(name);
    }
}

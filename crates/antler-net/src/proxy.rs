//! GET requests through an HTTP proxy, under the same address policy as direct requests.
//!
//! A proxy resolves host names itself, and a hostile name server can give it a private address after giving us a public
//! one (DNS rebinding). So every name is first resolved and checked here, and then:
//!
//! - For HTTPS, the proxy gets the name, which its own access rules may need. A server at another address has no
//!   certificate for that name, so the TLS handshake fails before a request is sent.
//! - For plain HTTP, the proxy is asked for a tunnel to an address that was checked. Without a tunnel, the proxy would
//!   overwrite the `Host` header with that IP address, and most sites need their name in it.

use std::error::Error;
use std::net::SocketAddr;

use hyper::Request;
use hyper::header::{HOST, HeaderMap};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioIo;
use reqwest::redirect::Policy;
use reqwest::{Body, Proxy, Response, ResponseBuilderExt};
use tokio::net::TcpStream;
use tower::ServiceExt;
use url::{Position, Url};

use crate::host::LookupError;
use crate::{AddressPolicy, ClientBuildError, error_chain, new_client};

type BoxError = Box<dyn Error + Send + Sync>;

/// A failed request through a proxy. No message includes the proxy's URL, which may hold a password.
#[derive(Debug, thiserror::Error)]
pub enum ProxyError {
    #[error(transparent)]
    Lookup(#[from] LookupError),
    #[error(transparent)]
    ClientBuildError(#[from] ClientBuildError),
    #[error("the proxy opened no tunnel to port {port} ({cause}); many proxies allow only https addresses")]
    Tunnel { port: u16, cause: String },
    #[error("the request through the proxy failed: {0}")]
    Request(String),
}

/// Sends a GET through `proxy`, an `http` URL, and follows no redirect. With no `policy`, any address is allowed and
/// only the proxy resolves the name.
pub async fn get_through_proxy(
    proxy: &Url,
    url: &Url,
    headers: HeaderMap,
    policy: Option<AddressPolicy>,
) -> Result<Response, ProxyError> {
    if let Some(policy) = policy {
        let addresses = policy.resolve_url(url).await?;
        if url.scheme() == "http" {
            let tunnel = open_first_tunnel(proxy, &addresses).await?;
            return get_in_tunnel(tunnel, url, headers)
                .await
                .map_err(|error| ProxyError::Request(error_chain(&*error)));
        }
    }
    let failed = |error: reqwest::Error| ProxyError::Request(error_chain(&error.without_url()));
    let proxy = Proxy::all(proxy.clone()).map_err(failed)?;
    let client = new_client(url, |builder| builder.redirect(Policy::none()).proxy(proxy)).await?;
    client.get(url.clone()).headers(headers).send().await.map_err(failed)
}

/// Tries the addresses in order, because the proxy may support only IPv4 or only IPv6.
async fn open_first_tunnel(proxy: &Url, addresses: &[SocketAddr]) -> Result<TokioIo<TcpStream>, ProxyError> {
    let mut failure = ProxyError::Request("the host has no address".into());
    for address in addresses {
        match open_tunnel(proxy, address).await {
            Ok(tunnel) => return Ok(tunnel),
            Err(error) => {
                failure = ProxyError::Tunnel {
                    port: address.port(),
                    cause: error_chain(&*error),
                }
            }
        }
    }
    Err(failure)
}

async fn open_tunnel(proxy: &Url, address: &SocketAddr) -> Result<TokioIo<TcpStream>, BoxError> {
    let destination = format!("http://{address}").parse()?;
    // The matcher splits the proxy's URL into its address and a `Proxy-Authorization` header, as it does for reqwest.
    let matcher = Matcher::builder().all(proxy.to_string()).build();
    let proxy = matcher
        .intercept(&destination)
        .ok_or("the proxy's address is not valid")?;
    let mut tunnel = Tunnel::new(proxy.uri().clone(), HttpConnector::new());
    if let Some(credentials) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(credentials.clone());
    }
    Ok(tunnel.oneshot(destination).await?)
}

async fn get_in_tunnel(tunnel: TokioIo<TcpStream>, url: &Url, headers: HeaderMap) -> Result<Response, BoxError> {
    let (mut sender, connection) = hyper::client::conn::http1::handshake(tunnel).await?;
    // This task ends when the response is read or dropped. Its errors reach the caller through the response.
    tokio::spawn(connection);

    let mut request = Request::get(&url[Position::BeforePath..Position::AfterQuery])
        .header(HOST, &url[Position::BeforeHost..Position::AfterPort])
        .body(String::new())?;
    request.headers_mut().extend(headers);
    let (head, body) = sender.send_request(request).await?.into_parts();

    let mut response = hyper::Response::builder()
        .status(head.status)
        .url(url.clone())
        .body(Body::wrap(body))?;
    *response.headers_mut() = head.headers;
    Ok(response.into())
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
    use tokio::net::TcpListener;
    use tokio::task::JoinHandle;

    use super::*;

    const LOOPBACK: Option<AddressPolicy> = Some(AddressPolicy {
        loopback: true,
        private: false,
    });

    /// A proxy that connects nowhere. It answers with `replies` in turn, and returns the requests in lower case.
    async fn scripted_proxy(replies: &'static [&str]) -> (Url, JoinHandle<Vec<String>>) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://me:p%40ss@{}", listener.local_addr().unwrap())
            .parse()
            .unwrap();
        let serving = tokio::spawn(async move {
            let mut stream = BufReader::new(listener.accept().await.unwrap().0);
            let mut requests = Vec::new();
            for reply in replies {
                let mut request = String::new();
                // Reads up to the blank line that ends the headers.
                while stream.read_line(&mut request).await.unwrap() > "\r\n".len() {}
                requests.push(request.to_lowercase());
                stream.write_all(reply.as_bytes()).await.unwrap();
            }
            requests
        });
        (url, serving)
    }

    #[tokio::test]
    async fn plain_http_is_tunnelled_to_the_checked_address_and_keeps_its_host() {
        let replies = &[
            "HTTP/1.1 200 OK\r\n\r\n",
            "HTTP/1.1 302 Found\r\nlocation: /b\r\ncontent-length: 2\r\n\r\nhi",
        ];
        let (proxy, requests) = scripted_proxy(replies).await;
        let port = proxy.port().unwrap();
        let url: Url = format!("http://localhost:{port}/a?q=1#part").parse().unwrap();

        let response = get_through_proxy(&proxy, &url, HeaderMap::new(), LOOPBACK)
            .await
            .unwrap();

        assert_eq!((response.status().as_u16(), response.url()), (302, &url));
        assert_eq!(response.headers()["location"], "/b");
        assert_eq!(response.text().await.unwrap(), "hi");
        let [connect, get] = &requests.await.unwrap()[..] else {
            panic!("expected two requests")
        };
        let target: SocketAddr = connect.split(' ').nth(1).unwrap().parse().unwrap();
        assert!(target.ip().is_loopback() && target.port() == port, "{connect}");
        // The value is `me:p@ss` in base64, lower-cased like the rest of the request.
        assert!(connect.contains("proxy-authorization: basic bwu6cebzcw=="), "{connect}");
        assert_eq!(*get, format!("get /a?q=1 http/1.1\r\nhost: localhost:{port}\r\n\r\n"));
    }

    #[tokio::test]
    async fn a_refused_tunnel_is_explained_without_the_password() {
        let (proxy, _requests) = scripted_proxy(&["HTTP/1.1 403 Forbidden\r\n\r\n"]).await;
        let url = format!("http://127.0.0.1:{}/", proxy.port().unwrap()).parse().unwrap();
        let error = get_through_proxy(&proxy, &url, HeaderMap::new(), LOOPBACK)
            .await
            .unwrap_err()
            .to_string();
        assert!(error.contains("no tunnel") && !error.contains("p%40ss"), "{error}");
    }

    #[tokio::test]
    async fn a_name_that_resolves_to_loopback_is_refused_with_either_scheme() {
        let (proxy, _requests) = scripted_proxy(&[]).await;
        for scheme in ["http", "https"] {
            let url = format!("{scheme}://localhost:{}/", proxy.port().unwrap())
                .parse()
                .unwrap();
            let error = get_through_proxy(&proxy, &url, HeaderMap::new(), Some(AddressPolicy::default()))
                .await
                .unwrap_err();
            assert!(
                matches!(error, ProxyError::Lookup(LookupError::NotPublic(_))),
                "{error}"
            );
        }
    }
}

//! Shared HTTP clients, which are created on first use.

use std::error::Error;
use std::time::Duration;

use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder, Url};
use rustix::process::{Resource, getrlimit};
use tokio::sync::OnceCell;

use crate::AddressPolicy;

/// This timeout is short enough that a model call gets three attempts within its default deadline for retries.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(8);
const MAX_REDIRECTS: usize = 5;
/// The idle connections to one host are limited to the process's file descriptor limit divided by this number.
/// Otherwise a burst of runs would leave the pool holding all the descriptors.
const DESCRIPTOR_LIMIT_DIVISOR: u64 = 16;
/// URLs from users and models can name any number of hosts, so the limit per host does not bound the total number of
/// idle connections. This short timeout closes them instead; few of them would be reused.
const ARBITRARY_HOST_IDLE_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
#[error("cannot set up an HTTP client: {0}")]
pub struct ClientBuildError(String);

/// A pair of clients with the same settings, one for plain HTTP and one for HTTPS.
pub struct Clients {
    configure: Box<dyn Fn(ClientBuilder) -> ClientBuilder + Send + Sync>,
    plain: OnceCell<Client>,
    secure: OnceCell<Client>,
}

/// The default clients are for servers that the configuration names, and may connect to any address.
impl Default for Clients {
    fn default() -> Self {
        Self::new(|builder| builder.redirect(same_origin_redirects()))
    }
}

impl Clients {
    /// Creates clients for URLs from users and models, which may reach only public addresses. The caller must pass each
    /// URL to [`check_host`](crate::check_host), and follow redirects itself.
    pub fn public_only() -> Self {
        Self::with_policy(AddressPolicy::default())
    }

    /// Like [`Self::public_only`], but with the extra addresses that `policy` allows.
    pub fn with_policy(policy: AddressPolicy) -> Self {
        Self::new(move |builder| for_arbitrary_hosts(builder).no_proxy().dns_resolver(policy))
    }

    /// Creates clients for URLs from users and models, for use when the configuration allows any address.
    pub fn unrestricted() -> Self {
        Self::new(for_arbitrary_hosts)
    }

    fn new(configure: impl Fn(ClientBuilder) -> ClientBuilder + Send + Sync + 'static) -> Self {
        Self {
            configure: Box::new(configure),
            plain: OnceCell::new(),
            secure: OnceCell::new(),
        }
    }

    pub async fn for_url(&self, url: &Url) -> Result<&Client, ClientBuildError> {
        let client = if is_secure(url) { &self.secure } else { &self.plain };
        client.get_or_try_init(|| new_client(url, &self.configure)).await
    }
}

/// Builds a client that is not shared, for URLs with the scheme of `url`.
///
/// Loading the system's certificates is slow, and fails where there are none, so a plain HTTP client does not load
/// them.
pub async fn new_client(
    url: &Url,
    configure: impl FnOnce(ClientBuilder) -> ClientBuilder,
) -> Result<Client, ClientBuildError> {
    let builder = Client::builder()
        .user_agent(concat!("antler/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_max_idle_per_host(max_idle_per_host());
    let builder = if is_secure(url) {
        builder
    } else {
        builder.tls_certs_only([])
    };
    let builder = configure(builder);
    let built = tokio::task::spawn_blocking(|| builder.build())
        .await
        .map_err(|error| ClientBuildError(error.to_string()))?;
    built.map_err(|error| ClientBuildError(error_chain(&error)))
}

fn for_arbitrary_hosts(builder: ClientBuilder) -> ClientBuilder {
    builder
        .redirect(Policy::none())
        .pool_idle_timeout(ARBITRARY_HOST_IDLE_TIMEOUT)
}

fn max_idle_per_host() -> usize {
    let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    usize::try_from(descriptors / DESCRIPTOR_LIMIT_DIVISOR).unwrap_or(usize::MAX)
}

fn is_secure(url: &Url) -> bool {
    url.scheme() == "https"
}

/// An error's message, followed by those of its causes.
pub fn error_chain(error: &dyn Error) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

/// Follows redirects only within one origin, since headers and forms that hold keys would be sent to the new host.
pub fn same_origin_redirects() -> Policy {
    Policy::custom(|attempt| {
        let visited = attempt.previous();
        let is_same_origin = visited
            .first()
            .is_some_and(|first| first.origin() == attempt.url().origin());
        if is_same_origin && visited.len() <= MAX_REDIRECTS {
            attempt.follow()
        } else {
            attempt.stop()
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_public_only_client_refuses_a_host_name_that_resolves_to_loopback() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url: Url = format!("http://localhost:{}/", listener.local_addr().unwrap().port())
            .parse()
            .unwrap();
        let clients = Clients::public_only();
        let request = clients.for_url(&url).await.unwrap().get(url).timeout(CONNECT_TIMEOUT);
        let cause = error_chain(&request.send().await.unwrap_err());
        assert!(cause.contains("localhost is a loopback"), "{cause}");
    }
}

//! Reaching the servers that a thread's commands run, from outside the sandbox.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout;

use super::{Shell, ShellError};

/// The maximum number of open connections into one sandbox. Further connections wait.
pub(super) const MAX_CONNECTIONS: usize = 32;
/// The timeout for connecting or listing ports, including any wait caused by [`MAX_CONNECTIONS`].
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// The state `TCP_LISTEN`, as `/proc/net/tcp` writes it.
const LISTENING: &str = "0A";

pub trait PortStream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> PortStream for T {}

/// Counts a connection toward its sandbox's limit. Hold it for as long as the connection is open.
pub struct ConnectionSlot {
    _permit: OwnedSemaphorePermit,
}

impl Shell {
    /// The TCP ports on which the thread's commands accept connections from `localhost`, in ascending order.
    pub async fn listening_ports(&self) -> Result<Vec<u16>, ShellError> {
        let Some(session) = self.shells().pool.session(&self.workspace.folder) else {
            return Ok(Vec::new());
        };
        let list = async {
            let _permit = session.connections.acquire().await.map_err(io::Error::other)?;
            Ok::<_, ShellError>(session.instance().await?.listening_ports().await?)
        };
        let mut ports = timeout(CONNECT_TIMEOUT, list).await.map_err(io::Error::from)??;
        ports.sort_unstable();
        ports.dedup();
        Ok(ports)
    }

    /// Connects to one of the [`Self::listening_ports`]. It never starts a sandbox, and never reaches a port of another
    /// thread or program, even where the sandbox shares the machine's network.
    pub async fn connect(&self, port: u16) -> io::Result<(Box<dyn PortStream>, ConnectionSlot)> {
        let session = self.shells().pool.session(&self.workspace.folder);
        let session = session.ok_or_else(not_listening)?;
        let connect = async {
            let permit = session.connections.clone().acquire_owned().await;
            let slot = ConnectionSlot {
                _permit: permit.map_err(io::Error::other)?,
            };
            let instance = session.instance().await.map_err(io::Error::other)?;
            Ok((instance.connect(port).await?, slot))
        };
        timeout(CONNECT_TIMEOUT, connect).await?
    }
}

pub(super) fn not_listening() -> io::Error {
    io::Error::new(
        io::ErrorKind::ConnectionRefused,
        "no command of this thread listens on it",
    )
}

/// A socket that accepts connections from `localhost`.
#[derive(Debug, PartialEq)]
pub(super) struct Listener {
    /// The loopback address that leads to the socket.
    pub(super) address: SocketAddr,
    pub(super) inode: u64,
}

/// Reads the listeners from the text of `/proc/net/tcp` or `/proc/net/tcp6`.
pub(super) fn parse_listeners(table: &str) -> impl Iterator<Item = Listener> {
    table.lines().filter_map(|line| {
        let fields: Vec<_> = line.split_whitespace().collect();
        let [_, local_address, _, LISTENING, _, _, _, _, _, inode, ..] = fields[..] else {
            return None;
        };
        let (ip, port) = local_address.split_once(':')?;
        let ip = loopback_for(parse_ip(ip)?)?;
        let port = u16::from_str_radix(port, 16).ok()?;
        Some(Listener {
            address: SocketAddr::new(ip, port),
            inode: inode.parse().ok()?,
        })
    })
}

/// The kernel prints an address as 32-bit words in hexadecimal, each in the machine's byte order.
fn parse_ip(text: &str) -> Option<IpAddr> {
    let mut bytes = Vec::new();
    for start in (0..text.len()).step_by(8) {
        bytes.extend(u32::from_str_radix(text.get(start..start + 8)?, 16).ok()?.to_ne_bytes());
    }
    match <[u8; 4]>::try_from(bytes) {
        Ok(v4) => Some(v4.into()),
        Err(bytes) => Some(<[u8; 16]>::try_from(bytes).ok()?.into()),
    }
}

fn loopback_for(bound: IpAddr) -> Option<IpAddr> {
    let bound = bound.to_canonical();
    let loopback = match bound {
        IpAddr::V4(_) => IpAddr::from(Ipv4Addr::LOCALHOST),
        IpAddr::V6(_) => IpAddr::from(Ipv6Addr::LOCALHOST),
    };
    (bound == loopback || bound.is_unspecified()).then_some(loopback)
}

#[cfg(all(test, target_endian = "little"))]
mod tests {
    use super::*;

    #[test]
    fn only_sockets_that_listen_for_localhost_count() {
        for (local_address, state, expected) in [
            ("0100007F:1F40", "0A", Some("127.0.0.1:8000")),
            ("00000000:0050", "0A", Some("127.0.0.1:80")),
            ("00000000000000000000000001000000:1435", "0A", Some("[::1]:5173")),
            ("00000000000000000000000000000000:1435", "0A", Some("[::1]:5173")),
            ("0000000000000000FFFF00000100007F:1F90", "0A", Some("127.0.0.1:8080")),
            ("0100007F:1F40", "01", None),
            ("0500000A:1F40", "0A", None),
            ("é100007F:1F40", "0A", None),
        ] {
            let line = format!("0: {local_address} 00000000:0000 {state} 0:0 00:0 0 1000 0 77 1 0 100 0 0 10 0");
            let expected = expected.map(|address| Listener {
                address: address.parse().unwrap(),
                inode: 77,
            });
            assert_eq!(parse_listeners(&line).next(), expected, "{local_address}");
        }
    }
}

//! Finds the sockets on which a local sandbox's processes listen, through `/proc`.
//!
//! A socket counts only if one of those processes holds it. That leaves out the sandbox's network proxy and, when the
//! sandbox shares the machine's network, every other program on the machine.

use std::collections::HashSet;
use std::net::SocketAddr;
use std::{fs, io};

use rustix::process::Pid;
use tokio::net::TcpSocket;

use super::processes::{descendants, read_proc};
use crate::shell::ports::{not_listening, parse_listeners};

/// An unconnected socket in the same network namespace as the listener at `address`.
pub(super) struct Dialer {
    pub(super) socket: TcpSocket,
    pub(super) address: SocketAddr,
}

/// The addresses on which the descendants of `root` listen, each with its process.
pub(super) fn find(root: Pid) -> impl Iterator<Item = (SocketAddr, Pid)> {
    descendants(root)
        .into_iter()
        .flat_map(|pid| addresses_of(pid).into_iter().map(move |address| (address, pid)))
}

pub(super) fn dialer(root: Pid, port: u16, has_own_network: bool) -> io::Result<Dialer> {
    let listener = find(root).find(|(address, _)| address.port() == port);
    let (address, pid) = listener.ok_or_else(not_listening)?;
    // A command can create its own network namespace. If it listens there, the same port in the server's namespace
    // belongs to another program.
    if !has_own_network && !is_in_servers_network(pid)? {
        return Err(not_listening());
    }
    // These constructors work without a Tokio runtime, which this thread does not have. The socket is non-blocking, and
    // child processes do not inherit it.
    let open = move || match address {
        SocketAddr::V4(_) => TcpSocket::new_v4(),
        SocketAddr::V6(_) => TcpSocket::new_v6(),
    };
    let socket = match has_own_network {
        #[cfg(target_os = "linux")]
        true => TcpSocket::from_std_stream(super::namespace::open_in_network_of(pid, open)?.into()),
        _ => open()?,
    };
    Ok(Dialer { socket, address })
}

fn is_in_servers_network(pid: Pid) -> io::Result<bool> {
    Ok(fs::read_link(format!("/proc/{}/ns/net", pid.as_raw_pid()))? == fs::read_link("/proc/self/ns/net")?)
}

fn addresses_of(pid: Pid) -> Vec<SocketAddr> {
    let inodes = socket_inodes(pid);
    if inodes.is_empty() {
        return Vec::new();
    }
    let tables = ["net/tcp", "net/tcp6"].map(|file| read_proc(pid, file).unwrap_or_default());
    let listeners = tables.iter().flat_map(|table| parse_listeners(table));
    listeners
        .filter(|listener| inodes.contains(&listener.inode))
        .map(|listener| listener.address)
        .collect()
}

/// Returns the inodes of a process's open sockets. The set is empty if the process has exited.
fn socket_inodes(pid: Pid) -> HashSet<u64> {
    let inode_of = |descriptor: fs::DirEntry| {
        let target = fs::read_link(descriptor.path()).ok()?;
        target
            .to_str()?
            .strip_prefix("socket:[")?
            .strip_suffix(']')?
            .parse()
            .ok()
    };
    let descriptors = fs::read_dir(format!("/proc/{}/fd", pid.as_raw_pid()));
    descriptors
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(inode_of)
        .collect()
}

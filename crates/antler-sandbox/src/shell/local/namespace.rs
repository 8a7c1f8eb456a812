//! Opens a listening socket inside a bubblewrap sandbox's network, so that the proxy needs no process in the sandbox.

use std::fs::File;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::io::Errno;
use rustix::process::Pid;
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use super::{processes, system};
use crate::shell::fd_passing;
use crate::shell::spec::PROXY_PORT;

/// A socket stays in the network in which it was created. Only a process with a single thread can enter a user namespace,
/// so a short-lived child creates the socket and passes it back. Commands cannot see that child.
pub(super) fn listen_for_proxy(bubblewrap: Pid) -> io::Result<TcpListener> {
    let dispatcher = processes::descendants(bubblewrap).pop();
    let dispatcher = dispatcher.ok_or_else(|| io::Error::other("/proc does not list the sandbox's processes"))?;
    let network = File::open(format!("/proc/{}/ns/net", dispatcher.as_raw_pid()))?;
    let owner = owning_user_namespace(&network)?;
    let (receiver, sender) = UnixStream::pair()?;
    let listen = move || {
        match move_into_link_name_space(owner.as_fd(), Some(LinkNameSpaceType::User)) {
            // `EINVAL` means that the server is in this user namespace already.
            Ok(()) | Err(Errno::INVAL) => {}
            Err(error) => return Err(error.into()),
        }
        move_into_link_name_space(network.as_fd(), Some(LinkNameSpaceType::Network))?;
        fd_passing::send(&sender, TcpListener::bind((Ipv4Addr::LOCALHOST, PROXY_PORT))?)
    };
    let mut child = Command::new("true");
    child.env_clear().env("PATH", system::PATH);
    // SAFETY: between fork and exec, `listen` only makes system calls. It neither allocates nor locks.
    #[expect(unsafe_code)]
    unsafe {
        child.pre_exec(listen)
    };
    child.status()?;
    // This closes the server's copy of `sender`, so that the read below cannot block.
    drop(child);
    Ok(fd_passing::receive(&receiver)?.into())
}

/// An unprivileged bubblewrap moves on to a second user namespace, so the network's owner is not the process's own.
#[expect(unsafe_code)]
fn owning_user_namespace(namespace: &File) -> io::Result<OwnedFd> {
    // SAFETY: this request takes no argument.
    match unsafe { libc::ioctl(namespace.as_raw_fd(), libc::NS_GET_USERNS) } {
        -1 => Err(io::Error::last_os_error()),
        // SAFETY: the request returns a new descriptor, which nothing else owns.
        descriptor => Ok(unsafe { OwnedFd::from_raw_fd(descriptor) }),
    }
}

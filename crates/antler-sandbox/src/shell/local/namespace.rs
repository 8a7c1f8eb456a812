//! Opens sockets inside a bubblewrap sandbox's network, so that the server can run the proxy there, and connect to the
//! ports that commands listen on, without a helper process in the sandbox.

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

pub(super) fn listen_for_proxy(bubblewrap: Pid) -> io::Result<TcpListener> {
    // The dispatcher is the shell that forks the sandbox's commands. None has started yet, so the dispatcher is
    // bubblewrap's last descendant.
    let dispatcher = processes::descendants(bubblewrap).pop();
    let dispatcher = dispatcher.ok_or_else(|| io::Error::other("/proc does not list the sandbox's processes"))?;
    Ok(open_in_network_of(dispatcher, || TcpListener::bind((Ipv4Addr::LOCALHOST, PROXY_PORT)))?.into())
}

/// Opens a socket in the network namespace of `process`. A socket stays in the namespace in which it was created. Only
/// a process with a single thread can enter a user namespace, so a short-lived child creates the socket and passes it
/// back. Commands cannot see that child.
///
/// `open` runs between fork and exec, so it must neither allocate nor lock.
pub(super) fn open_in_network_of<S: AsFd>(
    process: Pid,
    open: impl Fn() -> io::Result<S> + Send + Sync + 'static,
) -> io::Result<OwnedFd> {
    let network = File::open(format!("/proc/{}/ns/net", process.as_raw_pid()))?;
    let owner = owning_user_namespace(&network)?;
    let (receiver, sender) = UnixStream::pair()?;
    let enter_and_open = move || {
        match move_into_link_name_space(owner.as_fd(), Some(LinkNameSpaceType::User)) {
            // `EINVAL` means that the server is in this user namespace already.
            Ok(()) | Err(Errno::INVAL) => {}
            Err(error) => return Err(error.into()),
        }
        move_into_link_name_space(network.as_fd(), Some(LinkNameSpaceType::Network))?;
        fd_passing::send(&sender, open()?)
    };
    let mut child = Command::new("true");
    child.env_clear().env("PATH", system::PATH);
    // SAFETY: between fork and exec, `enter_and_open` only makes system calls. It neither allocates nor locks.
    #[expect(unsafe_code)]
    unsafe {
        child.pre_exec(enter_and_open)
    };
    child.status()?;
    // This closes the server's copy of `sender`, so that the read below cannot block.
    drop(child);
    fd_passing::receive(&receiver)
}

/// Returns the user namespace that owns `namespace`. It can differ from the process's user namespace, because an
/// unprivileged bubblewrap enters a second one after it creates the network.
#[expect(unsafe_code)]
fn owning_user_namespace(namespace: &File) -> io::Result<OwnedFd> {
    // SAFETY: this request takes no argument.
    match unsafe { libc::ioctl(namespace.as_raw_fd(), libc::NS_GET_USERNS) } {
        -1 => Err(io::Error::last_os_error()),
        // SAFETY: the request returns a new descriptor, which nothing else owns.
        descriptor => Ok(unsafe { OwnedFd::from_raw_fd(descriptor) }),
    }
}

//! Passes a file descriptor between processes, over a Unix socket.

use std::io::{self, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};

use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};

const CONTROL_BUFFER_BYTES: usize = rustix::cmsg_space!(ScmRights(1));

/// Sends `descriptor` over `socket`. This does not allocate, so it can run between fork and exec.
#[cfg(target_os = "linux")]
pub(super) fn send(socket: impl AsFd, descriptor: impl AsFd) -> io::Result<()> {
    use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};

    let descriptors = [descriptor.as_fd()];
    let mut space = [MaybeUninit::uninit(); CONTROL_BUFFER_BYTES];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&descriptors));
    // A descriptor must travel with at least one byte of data, which the receiver ignores.
    sendmsg(socket, &[io::IoSlice::new(b"!")], &mut control, SendFlags::empty())?;
    Ok(())
}

pub(super) fn receive(socket: impl AsFd) -> io::Result<OwnedFd> {
    // Without this flag, a sandbox that starts later would inherit the descriptor.
    #[cfg(target_os = "linux")]
    let flags = RecvFlags::CMSG_CLOEXEC;
    #[cfg(not(target_os = "linux"))]
    let flags = RecvFlags::empty();
    let mut space = [MaybeUninit::uninit(); CONTROL_BUFFER_BYTES];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut control, flags)?;
    let descriptor = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    });
    descriptor.ok_or_else(|| io::Error::other("no socket was passed"))
}

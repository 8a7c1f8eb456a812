//! The frames on a worker's socket.
//!
//! A frame starts with these big-endian integers: its kind (1 byte), its call's id (8), the id of that call's parent or
//! 0 (8), and the lengths of its name (2), its head (4) and its body (4). The name, the head and the body follow, in
//! that order. The head is JSON, and the body is any bytes.

use std::io;

use antler_protocol::json;
use bytes::{Buf, BufMut, Bytes};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::{HostError, Result};

const HEADER_BYTES: usize = 27;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Opens a call. Its name is the call's method.
    Open = 0,
    Message = 1,
    /// Ends a call for both sides. Its name is `result`, `error`, or empty if the sender has cancelled the call.
    End = 2,
}

#[derive(Debug)]
pub struct Message {
    pub name: String,
    head: Bytes,
    pub body: Bytes,
}

impl Message {
    /// Deserialises the message's head, which is JSON.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        let unreadable = |cause: &dyn std::fmt::Display| HostError::Protocol(format!("`{}`: {cause}", self.name));
        let text = str::from_utf8(&self.head).map_err(|error| unreadable(&error))?;
        json::from_stored(text).map_err(|error| unreadable(&error))
    }

    pub fn text(&self) -> Result<&str> {
        str::from_utf8(&self.body).map_err(|error| HostError::Protocol(format!("`{}`: {error}", self.name)))
    }
}

pub(crate) struct Frame {
    pub(crate) kind: Kind,
    pub(crate) call: u64,
    pub(crate) parent: u64,
    pub(crate) message: Message,
}

impl Frame {
    pub(crate) async fn read(socket: &mut (impl AsyncRead + Unpin)) -> io::Result<Self> {
        let mut header = [0; HEADER_BYTES];
        socket.read_exact(&mut header).await?;
        let mut header = &header[..];
        let kind = match header.get_u8() {
            0 => Kind::Open,
            1 => Kind::Message,
            2 => Kind::End,
            other => return Err(io::Error::other(format!("a frame has the unknown kind {other}"))),
        };
        let call = header.get_u64();
        let parent = header.get_u64();
        let name_length = usize::from(header.get_u16());
        let head_length = header.get_u32() as usize;
        let body_length = header.get_u32() as usize;
        let mut payload = vec![0; name_length + head_length + body_length];
        socket.read_exact(&mut payload).await?;
        let mut payload = Bytes::from(payload);
        let message = Message {
            name: String::from_utf8_lossy(&payload.split_to(name_length)).into_owned(),
            head: payload.split_to(head_length),
            body: payload,
        };
        Ok(Self {
            kind,
            call,
            parent,
            message,
        })
    }

    pub(crate) fn encode(kind: Kind, call: u64, name: &str, head: &impl Serialize, body: &[u8]) -> Vec<u8> {
        let head = json::to_text(head);
        let mut frame = Vec::with_capacity(HEADER_BYTES + name.len() + head.len() + body.len());
        frame.put_u8(kind as u8);
        frame.put_u64(call);
        frame.put_u64(0);
        frame.put_u16(name.len() as u16);
        frame.put_u32(head.len() as u32);
        frame.put_u32(body.len() as u32);
        for part in [name.as_bytes(), head.as_bytes(), body] {
            frame.put_slice(part);
        }
        frame
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_frame_round_trips_and_a_truncated_frame_is_an_error() {
        let bytes = Frame::encode(Kind::End, 7, "result", &["é"], b"\0\xff");

        let Frame {
            kind, call, message, ..
        } = Frame::read(&mut &bytes[..]).await.unwrap();

        assert_eq!((kind, call, &*message.name), (Kind::End, 7, "result"));
        assert_eq!(message.json::<Vec<String>>().unwrap(), ["é"]);
        assert_eq!(&message.body[..], b"\0\xff");
        assert!(Frame::read(&mut &bytes[..bytes.len() - 1]).await.is_err());
    }
}

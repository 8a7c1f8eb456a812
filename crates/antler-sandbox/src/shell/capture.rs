//! Captures the start and the end of an output stream of any length, in bounded memory.

use std::collections::VecDeque;
use std::io;

use tokio::io::{AsyncRead, AsyncReadExt};

const READ_BYTES: usize = 16 << 10;

/// What a command wrote to one stream, decoded lossily.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Captured {
    /// The start of the output, or all of it if no bytes were omitted.
    pub head: String,
    pub omitted_bytes: u64,
    /// What came after the omitted bytes.
    pub tail: String,
}

pub(super) struct Capture<R> {
    source: R,
    kept_bytes: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    omitted_bytes: u64,
}

impl<R: AsyncRead + Unpin> Capture<R> {
    pub(super) fn new(source: R, kept_bytes: usize) -> Self {
        Self {
            source,
            kept_bytes,
            head: Vec::new(),
            tail: VecDeque::new(),
            omitted_bytes: 0,
        }
    }

    /// Reads to the end of the stream. This is cancel-safe: the bytes read so far are kept.
    pub(super) async fn drain(&mut self) -> io::Result<()> {
        let mut buffer = Vec::with_capacity(READ_BYTES);
        while self.source.read_buf(&mut buffer).await? > 0 {
            let (head, tail) = buffer.split_at(buffer.len().min(self.kept_bytes - self.head.len()));
            self.head.extend(head);
            self.tail.extend(tail);
            let excess = self.tail.len().saturating_sub(self.kept_bytes);
            self.tail.drain(..excess);
            self.omitted_bytes += excess as u64;
            buffer.clear();
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> Captured {
        if self.omitted_bytes == 0 {
            self.head.extend(self.tail.drain(..));
        }
        Captured {
            head: String::from_utf8_lossy(&self.head).into_owned(),
            omitted_bytes: self.omitted_bytes,
            tail: String::from_utf8_lossy(self.tail.make_contiguous()).into_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_the_middle_is_lost() {
        for (written, head, omitted_bytes, tail) in [("ab🦌", "ab🦌", 0, ""), ("abcdefgh", "abc", 2, "fgh")] {
            let mut capture = Capture::new(written.as_bytes(), 3);
            capture.drain().await.unwrap();
            assert_eq!(
                capture.finish(),
                Captured {
                    head: head.into(),
                    omitted_bytes,
                    tail: tail.into()
                }
            );
        }
    }
}

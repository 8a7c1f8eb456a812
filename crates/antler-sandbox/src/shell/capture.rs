//! Keeps the start and the end of an output of any length, in bounded memory.

use std::collections::VecDeque;

/// What a command printed, decoded lossily.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Captured {
    /// The start of the output, or all of it if no bytes were omitted.
    pub head: String,
    pub omitted_bytes: u64,
    /// What came after the omitted bytes.
    pub tail: String,
}

#[derive(Debug)]
pub(super) struct Capture {
    max_bytes_per_end: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    omitted_bytes: u64,
}

impl Capture {
    /// Creates a capture that keeps the first `max_bytes_per_end` and the last `max_bytes_per_end` of the output.
    pub(super) fn new(max_bytes_per_end: usize) -> Self {
        Self {
            max_bytes_per_end,
            head: Vec::new(),
            tail: VecDeque::new(),
            omitted_bytes: 0,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.head.is_empty()
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        let space_in_head = self.max_bytes_per_end - self.head.len();
        let (head, tail) = bytes.split_at(bytes.len().min(space_in_head));
        self.head.extend(head);
        self.tail.extend(tail);
        let excess = self.tail.len().saturating_sub(self.max_bytes_per_end);
        self.tail.drain(..excess);
        self.omitted_bytes += excess as u64;
    }

    /// Returns what has been captured, and empties the capture.
    pub(super) fn take(&mut self) -> Captured {
        let mut taken = std::mem::replace(self, Self::new(self.max_bytes_per_end));
        if taken.omitted_bytes == 0 {
            taken.head.extend(taken.tail.drain(..));
        }
        Captured {
            head: String::from_utf8_lossy(&taken.head).into_owned(),
            omitted_bytes: taken.omitted_bytes,
            tail: String::from_utf8_lossy(taken.tail.make_contiguous()).into_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_output_keeps_its_head_and_tail() {
        let mut capture = Capture::new(3);
        for (written, head, omitted_bytes, tail) in [("abcdefgh", "abc", 2, "fgh"), ("ab🦌", "ab🦌", 0, "")] {
            capture.push(written.as_bytes());
            assert_eq!(
                capture.take(),
                Captured {
                    head: head.into(),
                    omitted_bytes,
                    tail: tail.into()
                }
            );
        }
    }
}

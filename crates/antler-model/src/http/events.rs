//! Splits a response's bytes into events. Text is decoded only once an event is complete, so no character is split.

use crate::ModelError;

/// The limit is large enough for a generated image, or a long file in one tool call.
const MAX_EVENT_BYTES: usize = 16 * 1024 * 1024;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const IGNORED_FIELDS: [&[u8]; 4] = [b":", b"event:", b"id:", b"retry:"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Framing {
    /// Server-sent events. A line with no field name counts as data, so a plain JSON reply is read as one event.
    Sse,
    JsonLines,
}

pub(crate) struct EventSplitter {
    framing: Framing,
    /// The start of a line whose end has not arrived.
    line: Vec<u8>,
    data: Vec<u8>,
}

impl EventSplitter {
    pub(crate) fn new(framing: Framing) -> Self {
        Self {
            framing,
            line: Vec::new(),
            data: Vec::new(),
        }
    }

    /// Calls `on_event` for each event that `bytes` completes. Returns whether there were any.
    pub(crate) fn feed(
        &mut self,
        mut bytes: &[u8],
        mut on_event: impl FnMut(&str) -> Result<(), ModelError>,
    ) -> Result<bool, ModelError> {
        let mut had_event = false;
        let mut on_event = |event: &str| {
            had_event = true;
            on_event(event)
        };
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            if self.line.is_empty() {
                self.process_line(&bytes[..end], &mut on_event)?;
            } else {
                self.line.extend_from_slice(&bytes[..end]);
                let line = std::mem::take(&mut self.line);
                self.process_line(&line, &mut on_event)?;
            }
            bytes = &bytes[end + 1..];
        }
        self.line.extend_from_slice(bytes);
        if self.line.len() + self.data.len() > MAX_EVENT_BYTES {
            return Err(ModelError::unreadable(format!(
                "the provider sent an event of over {} MiB",
                MAX_EVENT_BYTES >> 20
            )));
        }
        Ok(had_event)
    }

    /// Flushes a final event that has no terminating newlines.
    pub(crate) fn finish(mut self, on_event: impl FnMut(&str) -> Result<(), ModelError>) -> Result<(), ModelError> {
        self.feed(b"\n\n", on_event).map(drop)
    }

    fn process_line(
        &mut self,
        line: &[u8],
        on_event: &mut impl FnMut(&str) -> Result<(), ModelError>,
    ) -> Result<(), ModelError> {
        let line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line).trim_ascii();
        let data = match line.strip_prefix(b"data:") {
            Some(data) => data.trim_ascii_start(),
            None if line.is_empty() => return self.dispatch(on_event),
            None if IGNORED_FIELDS.iter().any(|field| line.starts_with(field)) => return Ok(()),
            None => line,
        };
        // Some servers leave out the blank line between events. In valid JSON, `{` or `[` never follows `}` directly,
        // so such a line must start a new event.
        if self.data.ends_with(b"}") && matches!(data.first(), Some(b'{' | b'[')) {
            self.dispatch(on_event)?;
        }
        self.data.extend_from_slice(data);
        if self.framing == Framing::JsonLines {
            self.dispatch(on_event)
        } else {
            Ok(())
        }
    }

    fn dispatch(&mut self, on_event: &mut impl FnMut(&str) -> Result<(), ModelError>) -> Result<(), ModelError> {
        let (event, _) = encoding_rs::UTF_8.decode_without_bom_handling(&self.data);
        let outcome = if event.is_empty() { Ok(()) } else { on_event(&event) };
        self.data.clear();
        outcome
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn events(framing: Framing, bytes: &[u8], step: usize) -> Vec<String> {
        let mut events = EventSplitter::new(framing);
        let mut seen = Vec::new();
        let mut record = |event: &str| {
            seen.push(event.to_owned());
            Ok(())
        };
        for piece in bytes.chunks(step) {
            events.feed(piece, &mut record).unwrap();
        }
        events.finish(&mut record).unwrap();
        seen
    }

    #[test]
    fn events_are_the_same_however_the_bytes_are_split() {
        for (framing, bytes, expected) in [
            (
                Framing::Sse,
                "\u{feff}data: {鹿🦌}\n\n: ping\n\ndata:[DONE]".as_bytes(),
                &["{鹿🦌}", "[DONE]"][..],
            ),
            (
                Framing::Sse,
                b"event: a\r\nid: 1\r\ndata: {1,\r\ndata: 2}\r\n\r\n",
                &["{1,2}"],
            ),
            (
                Framing::Sse,
                b"data: {1}\ndata: {2}\ndata: [DONE]\n",
                &["{1}", "{2}", "[DONE]"],
            ),
            (Framing::Sse, b"{\n  \"error\": {}\n}\n", &["{\"error\": {}}"]),
            (Framing::Sse, b"data: \xff\n\n", &["\u{fffd}"]),
            (Framing::JsonLines, b"{1}\n\n{2}", &["{1}", "{2}"]),
        ] {
            for step in 1..=bytes.len() {
                assert_eq!(events(framing, bytes, step), expected, "in pieces of {step}");
            }
        }
    }

    #[test]
    fn an_endless_line_is_refused() {
        let error = EventSplitter::new(Framing::Sse)
            .feed(&vec![b'x'; MAX_EVENT_BYTES + 1], |_| Ok(()))
            .unwrap_err();
        assert!(error.to_string().contains("16 MiB"));
    }
}

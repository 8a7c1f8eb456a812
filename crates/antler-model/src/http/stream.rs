//! The events of a streamed response, whether the request was sent directly or through `async-openai`.

use reqwest::Response;

use super::body::Body;
use super::{EventSplitter, Framing, OpenAiEvents, connection_error};
use crate::ModelError;

pub(crate) enum EventStream {
    Direct(BodyEvents),
    OpenAi(OpenAiEvents),
}

/// The result of one read from a stream.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ReadOutcome {
    Events,
    /// Bytes that completed no event, such as a keep-alive comment.
    KeepAlive,
    End,
}

impl EventStream {
    /// Waits for more of the response, and calls `on_event` for each completed event. This method is cancel safe.
    pub(crate) async fn read(
        &mut self,
        on_event: impl FnMut(&str) -> Result<(), ModelError>,
    ) -> Result<ReadOutcome, ModelError> {
        match self {
            Self::Direct(events) => events.read(on_event).await,
            Self::OpenAi(events) => events.read(on_event).await,
        }
    }

    /// Flushes a final event that has no terminating newlines.
    pub(crate) fn finish(self, on_event: impl FnMut(&str) -> Result<(), ModelError>) -> Result<(), ModelError> {
        match self {
            Self::Direct(events) => events.finish(on_event),
            Self::OpenAi(_) => Ok(()),
        }
    }
}

/// The events in a response's body.
pub(crate) struct BodyEvents {
    body: Body,
    splitter: EventSplitter,
}

impl BodyEvents {
    pub(crate) fn new(response: Response, framing: Framing) -> Self {
        Self {
            body: Body::of(response),
            splitter: EventSplitter::new(framing),
        }
    }

    pub(super) async fn read(
        &mut self,
        on_event: impl FnMut(&str) -> Result<(), ModelError>,
    ) -> Result<ReadOutcome, ModelError> {
        let Some(bytes) = self.body.next().await.map_err(connection_error)? else {
            return Ok(ReadOutcome::End);
        };
        let had_event = self.splitter.feed(&bytes, on_event)?;
        Ok(if had_event {
            ReadOutcome::Events
        } else {
            ReadOutcome::KeepAlive
        })
    }

    pub(super) fn finish(self, on_event: impl FnMut(&str) -> Result<(), ModelError>) -> Result<(), ModelError> {
        self.splitter.finish(on_event)
    }
}

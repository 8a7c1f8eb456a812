//! A turn: one run, seen from the embedded client.

use std::collections::VecDeque;

use antler_protocol::{CancelAction, Run, RunStatus, json};
use antler_runtime::{RunSubscription, RuntimeError};

use super::event::EventDecoder;
use crate::error::Result;
use crate::{Client, Error, ErrorKind, Event};

/// A running turn. It makes progress whether or not its events are read, and dropping it cancels it.
pub struct Turn {
    client: Client,
    subscription: RunSubscription,
    decoder: EventDecoder,
    unread: VecDeque<Event>,
    has_ended: bool,
    last_text: String,
    is_interrupted: bool,
}

impl Turn {
    pub(super) fn new(client: Client, subscription: RunSubscription) -> Self {
        client
            .active_turns
            .lock()
            .insert(subscription.run().run_id, subscription.run().thread_id);
        Self {
            client,
            subscription,
            decoder: EventDecoder::default(),
            unread: VecDeque::new(),
            has_ended: false,
            last_text: String::new(),
            is_interrupted: false,
        }
    }

    /// The thread's UUID, as used in the server's API.
    pub fn thread_id(&self) -> String {
        self.subscription.run().thread_id.to_string()
    }

    /// Waits for the next event. Returns `None` after [`Event::End`] or an error. This method is cancel safe.
    pub async fn next(&mut self) -> Result<Option<Event>> {
        while self.unread.is_empty() && !self.has_ended {
            if let Err(error) = self.read_more().await {
                self.has_ended = true;
                return Err(error);
            }
        }
        let event = self.unread.pop_front();
        match &event {
            Some(Event::Reply { text, .. }) => self.last_text.clone_from(text),
            Some(Event::Interrupt(_)) => self.is_interrupted = true,
            _ => {}
        }
        Ok(event)
    }

    /// Reads the remaining events, and returns the last text that the model wrote, which may be empty. A turn that
    /// paused has no answer, and fails with [`ErrorKind::ApprovalRequired`].
    pub async fn answer(&mut self) -> Result<String> {
        while self.next().await?.is_some() {}
        if self.is_interrupted {
            let message = format!("the agent waits for approval on the thread {}", self.thread_id());
            return Err(Error::new(ErrorKind::ApprovalRequired, message));
        }
        Ok(self.last_text.clone())
    }

    /// Stops the turn, and waits until it has stopped. The thread keeps the messages so far.
    pub async fn cancel(&mut self) -> Result<()> {
        if self.has_ended {
            return Ok(());
        }
        let &Run { thread_id, run_id, .. } = self.subscription.run();
        let wait = true;
        match self
            .client
            .runtime()
            .runs()
            .cancel(thread_id, run_id, CancelAction::Interrupt, wait)
            .await
        {
            // `NotFound` means that the run had already ended. A closed client has already cancelled its runs.
            Ok(()) | Err(RuntimeError::NotFound(_)) => Ok(()),
            Err(_) if self.client.is_closed() => Ok(()),
            Err(error) => Err(Error::from_runtime(error)),
        }
    }

    async fn read_more(&mut self) -> Result<()> {
        let Some(events) = self.subscription.next_events().await.map_err(Error::from_runtime)? else {
            self.check_outcome().await?;
            self.unread.push_back(Event::End);
            self.has_ended = true;
            return Ok(());
        };
        for event in events {
            let mut text = Vec::new();
            event.write_data(&mut text);
            let data = json::from_stored(&String::from_utf8_lossy(&text)).map_err(Error::other)?;
            let decoded = self.decoder.decode(event.name(), data).map_err(Error::other)?;
            self.unread.extend(decoded);
        }
        Ok(())
    }

    async fn check_outcome(&self) -> Result<()> {
        let &Run { thread_id, run_id, .. } = self.subscription.run();
        let status = match self.subscription.result().await {
            Ok(Ok(_)) => self
                .client
                .runtime()
                .runs()
                .get(thread_id, run_id)
                .await
                .map(|run| run.status),
            Ok(Err(failure)) => return Err(Error::new(ErrorKind::Run, failure)),
            Err(error) => Err(error),
        };
        match status {
            // A run that no longer exists was rolled back, or deleted with its thread.
            Ok(RunStatus::Interrupted) | Err(RuntimeError::NotFound(_)) => {
                Err(Error::new(ErrorKind::Cancelled, "the run was cancelled"))
            }
            Ok(_) => Ok(()),
            Err(_) if self.client.is_closed() => Err(Error::new(ErrorKind::Cancelled, "the client was closed")),
            Err(error) => Err(Error::from_runtime(error)),
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.client.active_turns.lock().remove(&self.subscription.run().run_id);
    }
}

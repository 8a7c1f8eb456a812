//! One run, as a client follows it.

use std::collections::VecDeque;

use antler_protocol::{CancelAction, Run, RunStatus, json};
use antler_runtime::{RunSubscription, RuntimeError};

use super::event::Reader;
use crate::error::Result;
use crate::{Client, Error, ErrorKind, Event};

/// A turn that is under way. It runs whether or not it is read, and dropping it cancels it.
pub struct Turn {
    client: Client,
    subscription: RunSubscription,
    reader: Reader,
    unread: VecDeque<Event>,
    is_over: bool,
    last_text: String,
    is_paused: bool,
}

impl Turn {
    pub(super) fn new(client: Client, subscription: RunSubscription) -> Self {
        client.turns.lock().insert(subscription.run().run_id, subscription.run().thread_id);
        let (reader, unread, is_over, last_text, is_paused) = Default::default();
        Self { client, subscription, reader, unread, is_over, last_text, is_paused }
    }

    /// The UUID under which the server's API knows the thread.
    pub fn thread_id(&self) -> String {
        self.subscription.run().thread_id.to_string()
    }

    /// Waits for the next event. There is none after [`Event::End`] or an error. Dropping the future loses nothing.
    pub async fn next(&mut self) -> Result<Option<Event>> {
        while self.unread.is_empty() && !self.is_over {
            self.read_more().await.inspect_err(|_| self.is_over = true)?;
        }
        let event = self.unread.pop_front();
        match &event {
            Some(Event::Reply { text, .. }) => self.last_text.clone_from(text),
            Some(Event::Interrupt(_)) => self.is_paused = true,
            _ => {}
        }
        Ok(event)
    }

    /// Reads to the end, and gives the last text that the model wrote, which may be empty. A turn that paused has no
    /// answer, and gives [`ErrorKind::ApprovalRequired`].
    pub async fn answer(&mut self) -> Result<String> {
        while self.next().await?.is_some() {}
        if self.is_paused {
            let message = format!("the agent waits for approval on the thread {}", self.thread_id());
            return Err(Error::new(ErrorKind::ApprovalRequired, message));
        }
        Ok(self.last_text.clone())
    }

    /// Stops the turn, and waits until it has stopped. The thread keeps what was said so far.
    pub async fn cancel(&mut self) -> Result<()> {
        if self.is_over {
            return Ok(());
        }
        let &Run { thread_id, run_id, .. } = self.subscription.run();
        match self.client.runtime().runs().cancel(thread_id, run_id, CancelAction::Interrupt, true).await {
            // It was over already, or the client has cancelled it in closing.
            Ok(()) | Err(RuntimeError::NotFound(_)) => Ok(()),
            Err(_) if self.client.is_closed() => Ok(()),
            Err(error) => Err(Error::of_runtime(error)),
        }
    }

    async fn read_more(&mut self) -> Result<()> {
        let Some(events) = self.subscription.next_events().await.map_err(Error::of_runtime)? else {
            self.check_outcome().await?;
            self.unread.push_back(Event::End);
            self.is_over = true;
            return Ok(());
        };
        for event in events {
            let mut text = Vec::new();
            event.write_data(&mut text);
            let data = json::from_stored(&String::from_utf8_lossy(&text));
            self.unread.extend(data.and_then(|data| self.reader.read(event.name(), data)).map_err(Error::other)?);
        }
        Ok(())
    }

    async fn check_outcome(&self) -> Result<()> {
        let &Run { thread_id, run_id, .. } = self.subscription.run();
        let status = async {
            if let Err(failure) = self.subscription.result().await? {
                return Ok(Err(failure));
            }
            Ok(Ok(self.client.runtime().runs().get(thread_id, run_id).await?.status))
        };
        match status.await {
            Ok(Err(failure)) => Err(Error::new(ErrorKind::Run, failure)),
            // A run that is gone was rolled back, or deleted with its thread.
            Ok(Ok(RunStatus::Interrupted)) | Err(RuntimeError::NotFound(_)) => {
                Err(Error::new(ErrorKind::Cancelled, "the run was cancelled"))
            }
            Ok(Ok(_)) => Ok(()),
            Err(_) if self.client.is_closed() => Err(Error::new(ErrorKind::Cancelled, "the client was closed")),
            Err(error) => Err(Error::of_runtime(error)),
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.client.turns.lock().remove(&self.subscription.run().run_id);
    }
}

//! Signals between the nodes of a cluster. They only reduce latency: if a signal is lost, the next poll finds the
//! change.

use antler_protocol::{RunId, ThreadId};
use serde::{Deserialize, Serialize};
use tokio::sync::broadcast;
use uuid::Uuid;

use crate::Storage;
use crate::database::Backend;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Signal {
    /// A run was cancelled, or is free to be claimed.
    #[serde(rename = "look")]
    Wake,
    /// A client on the sending node is subscribed to this thread, or to one of its runs.
    #[serde(rename = "followed")]
    Subscribed(ThreadId),
    /// A run of a thread with subscribers has stored its events up to this id.
    #[serde(rename = "stored")]
    EventsStored(ThreadId, RunId, i64),
    /// A run of a thread with subscribers has ended, or the thread's state was updated.
    Changed(ThreadId),
    /// A thread was deleted. The UUID is the [digest](antler_protocol::Owner::digest) of its owner.
    Deleted(ThreadId, Uuid),
}

impl Storage {
    /// Whether other machines may be using this database.
    pub fn is_clustered(&self) -> bool {
        matches!(*self.backend, Backend::Postgres(_))
    }

    /// Sends a signal to the other nodes, without waiting.
    pub fn send(&self, signal: Signal) {
        if let Backend::Postgres(node) = &*self.backend {
            node.send(signal);
        }
    }

    /// Subscribes to the signals of the other nodes. Returns `None` on SQLite.
    pub fn signals(&self) -> Option<broadcast::Receiver<Signal>> {
        match &*self.backend {
            Backend::Sqlite(_) => None,
            Backend::Postgres(node) => Some(node.inbox.subscribe()),
        }
    }
}

//! What the nodes of a cluster tell each other. A signal only saves waiting: one that is lost is made up for by a poll.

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
    /// Someone on the sending node follows this thread, or one of its runs.
    #[serde(rename = "followed")]
    Subscribed(ThreadId),
    /// A run of a followed thread has stored its events up to this id.
    #[serde(rename = "stored")]
    EventsStored(ThreadId, RunId, i64),
    /// A followed thread's run has ended, or its state was written.
    Changed(ThreadId),
    /// With the [digest](antler_protocol::Owner::digest) of its owner.
    Deleted(ThreadId, Uuid),
}

impl Storage {
    /// Whether other machines may be using this database.
    pub fn is_clustered(&self) -> bool {
        matches!(*self.backend, Backend::Postgres(_))
    }

    /// Tells the other nodes, without waiting.
    pub fn send(&self, signal: Signal) {
        if let Backend::Postgres(node) = &*self.backend {
            node.send(signal);
        }
    }

    /// What the other nodes send from now on. None outside a cluster.
    pub fn signals(&self) -> Option<broadcast::Receiver<Signal>> {
        match &*self.backend {
            Backend::Sqlite(_) => None,
            Backend::Postgres(node) => Some(node.heard.subscribe()),
        }
    }
}

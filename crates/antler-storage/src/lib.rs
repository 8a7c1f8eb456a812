//! Antler's database. This is the only crate that contains SQL, and its API is the same for SQLite and PostgreSQL.
//!
//! A method that writes returns once its changes are on disk. Changes that depend on each other share one transaction.

mod accounts;
mod assistants;
mod checkpoints;
mod crons;
mod database;
mod deerflow;
mod deleted_threads;
mod error;
mod events;
mod hosted;
mod jobs;
mod journal;
mod lease;
mod migrations;
mod postgres;
mod previews;
mod runs;
mod scan;
mod sessions;
mod share;
mod sign_in_attempts;
mod signals;
mod spans;
mod spending;
mod sql;
mod sqlite;
mod store;
mod store_search;
mod thread_search;
mod threads;
mod transfer;
mod usage;
mod vectors;

pub use accounts::{Account, AccountChange, AccountConflict};
pub use checkpoints::Tip;
pub use database::Storage;
pub use deerflow::{DeerFlowAgent, DeerFlowCheckpoint, DeerFlowDatabase, DeerFlowThread, DeerFlowUser};
pub use deleted_threads::DeletedThread;
pub use error::{Result, StorageError};
pub use events::EventBatch;
pub use hosted::{
    CheckpointQuery, HostedChange, HostedCheckpoint, HostedHead, HostedProgress, HostedValue, HostedWrite, WholeValue,
    parts,
};
pub use jobs::{ClaimedJob, NewJob};
pub use journal::JournalWrite;
pub use lease::Lease;
pub use previews::{Preview, PreviewTarget};
pub use runs::{
    Admission, Admitted, Attempt, Backlog, CancelledRuns, Claim, CronRuns, FinishedRun, RunProgress, RunQuota,
    RunSelection, Steering,
};
pub use sessions::{ProviderUser, SessionUser};
pub use signals::Signal;
pub use spans::{RunTimes, SpanBatch};
pub use store::NewItem;
pub use store_search::ItemSearch;
pub use threads::{IdleStatus, NewThread, ThreadRecord};
pub use transfer::TransferProgress;
pub use usage::UsageRecord;
pub use vectors::Vectors;

#[cfg(test)]
mod tests;
